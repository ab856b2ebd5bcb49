"""What has been found in a program so far. It outlasts the program's processes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from lanediff.reference.errors import Hazard, LanediffError, Moment
from lanediff.reference.source import Source

from .sites import Site


@dataclass
class KernelRecord:
    """For all the kernels of one name, such as the instances of a template."""

    source: Source | None = None
    launches: int = 0
    seconds: float = 0.0
    hazards: dict[str, Hazard] = field(default_factory=dict)  # by their `detail`
    failure: LanediffError | None = None  # of a launch that did not end


@dataclass
class Record:
    forbids_unwritten_copies: bool = False
    kernels: dict[str, KernelRecord] = field(default_factory=dict)
    hazards: dict[str, Hazard] = field(default_factory=dict)  # of the host's code, by their `detail`
    hints: list[str] = field(default_factory=list)  # what may explain a failure of the program
    notes: dict[tuple[str, str], str] = field(default_factory=dict)  # by their kind and place
    architecture: str = ""
    _reported: set[tuple[str, str]] = field(default_factory=set)  # the kind and place of each of the `hazards`

    @property
    def launches(self) -> int:
        return sum(kernel.launches for kernel in self.kernels.values())

    @property
    def seconds(self) -> float:
        return sum(kernel.seconds for kernel in self.kernels.values())

    def found(self, kind: str, lines: list[str], fix: str, *sites: Site, moments: Sequence[Moment] = ()) -> None:
        """It is placed at the last site. Hazards of one kind at the same lines are one."""
        hazard = Hazard("\n  ".join(lines), fix, sites[-1].where)
        hazard.moments = tuple(moments)
        if (kind, hazard.where) in self._reported:
            return
        self._reported.add((kind, hazard.where))
        identity = f"{kind}: {' | '.join(sorted(site.text for site in sites))}"
        twins = sum(detail.startswith(identity) for detail in self.hazards)
        hazard.detail = f"{identity} ({twins + 1})" if twins else identity
        self.hazards[hazard.detail] = hazard

    def found_at(self, site: Site, kind: str, message: str, fix: str) -> None:
        """One that has a single site, whose line is quoted."""
        self.found(kind, [message, site.text] if site.text else [message], fix, site)

    def hint(self, text: str) -> None:
        if text not in self.hints:
            self.hints.append(text)

    def unchecked(self, kind: str, text: str, site: Site) -> None:
        """Something that only the host's own code decides, which lanediff does not see."""
        self.notes.setdefault((kind, site.where), ": ".join(filter(None, ["Note", site.where, text])))
