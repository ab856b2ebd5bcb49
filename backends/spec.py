"""Names a backend and the toolchain behind it, in a form that can be sent to a worker."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum


class OwnCompiler(StrEnum):
    """What turns a user's .cu file into PTX. If a run's settings imply several, the last of them does."""

    NVCC = "nvcc"
    NVRTC = "nvrtc"
    COMMAND = "compiler"


def is_plugin_name(compiler: str) -> bool:
    """Whether a value of `--compiler` is `module:factory`, and not a command."""
    return bool(re.fullmatch(r"[\w.]+:[\w.]+", compiler))


@dataclass(frozen=True)
class BackendSpec:
    name: str
    ptxas: str = ""  # the path of the assembler; nvJitLink if empty
    nvrtc: str = ""  # the path of the library; the installed one if empty
    ptxas_flags: tuple[str, ...] = ()
    nvrtc_flags: tuple[str, ...] = ()
    assembler_seconds: float = 0  # if set, it runs in a process of its own, and gets this long for a small kernel
    compiler: str = ""  # a command, or a plug-in
    front_end: OwnCompiler | None = None  # if the other settings do not imply it
    device: int = 0
    target: str = ""  # the GPU that code is compiled for; if empty, the device's own, or the default with no device
    fault: str = ""
    mutation: Callable[[str], str] | None = None  # of the emitted PTX
    tag: str = ""  # tells apart several toolchains of one backend in a run

    @property
    def label(self) -> str:
        return f"{self.name}@{self.tag}" if self.tag else self.name

    def options(self) -> list[str]:
        """The command-line arguments that choose this again."""
        valued = {
            "--backend": self.name,
            "--ptxas": self.ptxas,
            "--nvrtc": self.nvrtc,
            "--compiler": self.compiler,
            "--front-end": self.front_end,
            "--target": self.target,
            "--fault": self.fault,
        }
        words = [word for option, value in valued.items() if value for word in (option, value)]
        words += [f"--ptxas-flag={flag}" for flag in self.ptxas_flags]
        words += [f"--nvrtc-flag={flag}" for flag in self.nvrtc_flags]
        if self.device:
            words += ["--device", str(self.device)]
        return words
