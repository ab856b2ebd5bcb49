"""What the harness knows of a backend without starting it. It never decides anything by a backend's name."""

from __future__ import annotations

import pkgutil
from dataclasses import dataclass
from enum import Enum, auto

from lanediff.reference.launch.code import CodeKind

from .engine import Engine
from .spec import BackendSpec


class Place(Enum):
    """Where the code runs."""

    NOWHERE = auto()  # the case is only checked against the reference
    INTERPRETER = auto()
    GPU = auto()
    PLUGIN = auto()


class FrontEnd(Enum):
    """What turns a kernel in the language into PTX."""

    NONE = auto()
    EMITTER = auto()
    NVRTC = auto()
    CHOSEN = auto()  # with `--compiler`


class Assembly(Enum):
    """What turns PTX into machine code."""

    NONE = auto()
    DRIVER = auto()
    PTXAS = auto()  # or nvJitLink, which holds one
    NVRTC = auto()


@dataclass(frozen=True)
class Descriptor:
    name: str
    place: Place
    engine: str = ""  # as `module:class`, imported only when it is started
    accepts: frozenset[CodeKind] = frozenset(CodeKind)
    front_end: FrontEnd = FrontEnd.NONE
    assembly: Assembly = Assembly.NONE
    level: int = 3  # of optimisation in the assembler
    twin: str = ""  # the same backend with one stage less
    stage: str = "backend"  # that stage, which is at fault if this fails and the twin does not
    listed: bool = True  # if not, `cuda` and `lanediff doctor` leave it out

    def start(self, spec: BackendSpec) -> Engine:
        engine: Engine = pkgutil.resolve_name(self.engine)(self, spec)
        return engine
