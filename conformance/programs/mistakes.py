"""How a call fails."""

from __future__ import annotations

from enum import IntEnum

from .sites import Site


class Code(IntEnum):
    """Those of `cudaError_t` that the stand-in gives."""

    SUCCESS = 0
    INVALID_VALUE = 1
    MEMORY_ALLOCATION = 2
    INVALID_PITCH = 12
    INVALID_SYMBOL = 13
    INVALID_DIRECTION = 21
    INVALID_DEVICE_FUNCTION = 98
    INVALID_DEVICE = 101
    UNSUPPORTED_LIMIT = 215
    INVALID_HANDLE = 400
    NOT_READY = 600
    OUT_OF_RESOURCES = 701
    ASSERT = 710
    ALREADY_REGISTERED = 712
    LAUNCH_FAILURE = 719
    COOPERATIVE_TOO_LARGE = 720
    INVALID_CLUSTER_SIZE = 912


class Declined(Exception):
    """An error that a correct program may meet and handle, as when it asks for a second device."""

    def __init__(self, code: Code) -> None:
        self.code = code


class Mistake(Declined):
    """One that is a finding, whether or not the program looks at the error.

    `message` follows `opening`. That is the call's name by default, as `site` is the line of the call.
    """

    def __init__(
        self,
        kind: str,
        message: str,
        fix: str,
        code: Code = Code.INVALID_VALUE,
        opening: str = "",
        site: Site | None = None,
    ) -> None:
        super().__init__(code)
        self.opening = opening
        self.site = site
        self.kind = kind
        self.message = message
        self.fix = fix
