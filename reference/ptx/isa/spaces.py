"""The state spaces, and where each lies among generic addresses."""

from __future__ import annotations

from .forms import Form

SPACES = ("global", "shared", "local", "const", "param")
CLUSTER_SPACE = "shared::cluster"
_SPELLINGS = (*SPACES, "shared::cta", CLUSTER_SPACE, "param::entry", "param::func")
SPACE_NAMES = {name: name.partition("::")[0] for name in _SPELLINGS}
WINDOW_SHIFT = 48
WINDOWS = {space: number << WINDOW_SHIFT for number, space in enumerate(SPACES)}
# These bits of a shared address are 0 for a lane's own workgroup, and otherwise 1 more than a rank in its cluster.
RANK_SHIFT = 24
RANK_MASK = 31


def take_space(form: Form) -> tuple[str, bool]:
    """The space, which is empty for a generic address, and whether it reaches the other workgroups of a cluster."""
    spelling = form.take(*SPACE_NAMES)
    return SPACE_NAMES.get(spelling, ""), spelling in ("", CLUSTER_SPACE)
