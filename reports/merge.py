"""Joins the shards of one run, and refuses any set of files that would pass for more than it is."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from .errors import ReportError
from .records import Run, Toolchain
from .text import joined

# Shards may run on different cards, so `device` and `uuid` are free.
_MUST_MATCH = ("compiler", "version", "flags", "arch", "driver")
_MISSING_SHOWN = 12
_SAME_COMMAND = "Run every shard with the same command and case files, changing only `--shard`."


class _Shard(NamedTuple):
    number: int
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"


def merge(runs: list[Run]) -> Run:
    _check_shards(runs)
    runs = sorted(runs, key=_shard_of)
    _check_same_request(runs)
    sources = _common_sources(runs)
    backends = dict.fromkeys(backend for run in runs for backend in run.toolchains)
    return replace(
        runs[0],
        results=[result for run in runs for result in run.results],
        toolchains={backend: _common_toolchain(backend, runs) for backend in backends},
        complete=all(run.complete for run in runs),
        shard=[1, 1],
        sources=sources,
        merged=len(runs) > 1 or runs[0].merged,
        started=min((run.started for run in runs if run.started), default=""),
        seconds=sum(run.seconds for run in runs),
        notes=list(dict.fromkeys(note for run in runs for note in run.notes)),
    )


def _check_shards(runs: list[Run]) -> None:
    if not runs:
        raise ReportError("There are no results to merge.", "Name the files that `lanediff run --json` wrote.")
    shards = [_shard_of(run) for run in runs]
    total, *other_totals = sorted({shard.total for shard in shards})
    if other_totals:
        raise ReportError(f"One file is from a run split {total} ways, another {other_totals[0]} ways.", _SAME_COMMAND)
    _check_none_repeated(shards)
    _check_none_missing(shards, total)


def _shard_of(run: Run) -> _Shard:
    match run.shard:
        case [number, total] if 1 <= number <= total:
            return _Shard(number, total)
    raise ReportError(f"{run.shard} is not a shard.", "Pass the file as `lanediff run --json` wrote it.")


def _check_none_repeated(shards: list[_Shard]) -> None:
    repeated = sorted(shard for shard, files in Counter(shards).items() if files > 1)
    if repeated:
        raise ReportError(
            f"Repeated shards: {', '.join(map(str, repeated))}.",
            "Pass one file for each shard. Two runs of the same cases can be compared, but not merged.",
        )


def _check_none_missing(shards: list[_Shard], total: int) -> None:
    given = {shard.number for shard in shards}
    absent = total - len(given)
    if not absent:
        return
    # Never a whole list, since a damaged file can claim any total.
    missing = (_Shard(number, total) for number in range(1, total + 1) if number not in given)
    names = ", ".join(map(str, islice(missing, _MISSING_SHOWN)))
    if absent > _MISSING_SHOWN:
        names += f" and {absent - _MISSING_SHOWN:,} more"
    raise ReportError(
        f"Missing shards: {names}.",
        f"Pass the files of all {total} shards together, and rerun any shard that left none.",
    )


def _check_same_request(runs: list[Run]) -> None:
    # An empty or interrupted shard may not have reached every backend.
    finished = [run for run in runs if run.complete and run.results]
    requests = {
        "selected different cases": {_shard_of(run): run.selection for run in runs},
        "injected different faults": {_shard_of(run): run.fault for run in runs},
        "used different backends": {_shard_of(run): _distinct(sorted(run.backends())) for run in finished},
    }
    for complaint, values in requests.items():
        if difference := _first_difference(values):
            raise ReportError(f"The shards {complaint}: {difference}.", _SAME_COMMAND)


def _common_sources(runs: list[Run]) -> dict[str, str]:
    sources = {name: digest for run in runs for name, digest in run.sources.items()}
    for name in sources:
        if difference := _first_difference({_shard_of(run): run.sources[name] for run in runs if name in run.sources}):
            raise ReportError(f"The shards read different versions of {name}: {difference}.", _SAME_COMMAND)
    return sources


def _common_toolchain(backend: str, runs: list[Run]) -> Toolchain:
    by_shard = {_shard_of(run): run.toolchains[backend] for run in runs if backend in run.toolchains}
    for part in _MUST_MATCH:
        values = {shard: getattr(toolchain, part) for shard, toolchain in by_shard.items()}
        if difference := _first_difference(values):
            raise ReportError(
                f"The shards mix toolchains. The {part} of {backend} differs: {difference}.",
                "Pin the compilers and the driver on every runner, then rerun the shards that differ.",
            )
    toolchains = list(by_shard.values())
    return replace(
        toolchains[0],
        device=_distinct(toolchain.device for toolchain in toolchains),
        uuid=_distinct(toolchain.uuid for toolchain in toolchains),
    )


def _first_difference(values: dict[_Shard, str]) -> str:
    """Names the first shard and the next that disagrees with it. Empty if all agree."""
    if not values:
        return ""
    first, *others = values
    for other in others:
        if values[other] != values[first]:
            return " but ".join(f"shard {shard.number} has {values[shard] or 'none'}" for shard in (first, other))
    return ""


def _distinct(names: Iterable[str]) -> str:
    return joined(", ", dict.fromkeys(names))
