"""The architectures that PTX can be written for."""

from __future__ import annotations

from lanediff.reference.errors import InputError, suggest

# The lowest PTX version that each accepts, so that the oldest possible driver takes it.
PTX_VERSIONS = {
    "sm_75": "8.0",
    "sm_80": "8.0",
    "sm_86": "8.0",
    "sm_87": "8.0",
    "sm_89": "8.0",
    "sm_90": "8.0",
    "sm_100": "8.6",
    "sm_103": "8.8",
    "sm_110": "9.0",
    "sm_120": "8.7",
    "sm_121": "8.8",
}
DEFAULT_TARGET = "sm_90"


def ptx_header(target: str) -> str:
    if target not in PTX_VERSIONS:
        raise InputError(f"`{target}` is not a supported target", suggest("", PTX_VERSIONS))
    return f".version {PTX_VERSIONS[target]}\n.target {target}\n.address_size 64\n"


def capability(target: str) -> int:
    return int(target.removeprefix("sm_"))


def target_for(arch: str) -> str:
    """The newest target whose PTX a device of this architecture runs."""
    return max((target for target in PTX_VERSIONS if capability(target) <= capability(arch)), key=capability)
