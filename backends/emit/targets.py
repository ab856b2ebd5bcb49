"""The architectures that PTX can be written for."""

from __future__ import annotations

import re

from lanediff.reference.errors import InputError, suggest

# The lowest PTX version that each accepts, so that the oldest possible driver takes it.
PTX_VERSIONS = {
    "sm_75": "8.0",
    "sm_80": "8.0",
    "sm_86": "8.0",
    "sm_87": "8.0",
    "sm_88": "9.0",
    "sm_89": "8.0",
    "sm_90": "8.0",
    "sm_100": "8.6",
    "sm_103": "8.8",
    "sm_110": "9.0",
    "sm_120": "8.7",
    "sm_121": "8.8",
}
DEFAULT_TARGET = "sm_90"
FIRST_WITH_OWN_FEATURES = 90  # from Hopper on, some instructions need a target such as `sm_90a`
_TARGET = re.compile(r"(?:sm|compute)_(?P<capability>\d+)(?P<suffix>[af]?)")


def ptx_header(target: str) -> str:
    if target not in PTX_VERSIONS:
        raise InputError(f"`{target}` is not a supported target", suggest("", PTX_VERSIONS))
    return f".version {PTX_VERSIONS[target]}\n.target {target}\n.address_size 64\n"


def capability(target: str) -> int:
    return int(target.removeprefix("sm_").rstrip("af"))


def target_for(arch: str) -> str:
    """The newest target whose PTX a device of this architecture runs."""
    return max((target for target in PTX_VERSIONS if capability(target) <= capability(arch)), key=capability)


def gpu_named(name: str) -> str:
    """The architecture that a user means by `sm_90`, `sm_90a` or `compute_90`."""
    found = _TARGET.fullmatch(name)
    if not found or f"sm_{found['capability']}" not in PTX_VERSIONS:
        raise InputError(f"`{name}` is not a supported target", suggest("", PTX_VERSIONS))
    return f"sm_{found['capability']}"


def full_target(arch: str) -> str:
    """The target that has every instruction of this architecture. Users' CUDA C++ is compiled for it."""
    if arch in PTX_VERSIONS and capability(arch) >= FIRST_WITH_OWN_FEATURES:
        return f"{arch}a"
    return target_for(arch)


def runs_on(target: str, arch: str) -> bool:
    """Whether a GPU of this architecture runs PTX with this `.target`."""
    found = _TARGET.fullmatch(target)
    if not found:
        return True  # the assembler will say what is wrong with it
    wanted = int(found["capability"])
    if found["suffix"] == "a":
        return capability(arch) == wanted
    if found["suffix"] == "f" and capability(arch) // 10 != wanted // 10:
        return False
    return capability(arch) >= wanted
