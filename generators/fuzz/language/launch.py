"""The launch of a random program: its shape, and the parameters that the program declares as it is drawn."""

from __future__ import annotations

import math
from typing import NamedTuple

from lanediff.generators.fuzz.choices import Choices
from lanediff.generators.fuzz.values import constant_bits, input_data
from lanediff.reference.language import nodes as n
from lanediff.reference.language.support import Support
from lanediff.reference.launch.code import Dim3, Param, Role
from lanediff.reference.launch.plan import Buffer
from lanediff.reference.types import U32, Type

from .palette import Palette
from .program import Value

LANES = 128  # in every launch


class Shape(NamedTuple):
    workgroup: Dim3
    groups: Dim3

    @property
    def group_size(self) -> int:
        return math.prod(self.workgroup)

    @property
    def is_grid(self) -> bool:
        return self.workgroup[1] > 1


def _linear(group_size: int) -> Shape:
    return Shape(workgroup=(group_size, 1, 1), groups=(LANES // group_size, 1, 1))


LINEAR_SHAPES = [_linear(128), _linear(128), _linear(64), _linear(32)]
GRID_SHAPES = [
    Shape(workgroup=(8, 4, 1), groups=(2, 2, 1)),
    Shape(workgroup=(4, 4, 4), groups=(1, 1, 2)),
    Shape(workgroup=(2, 8, 2), groups=(1, 2, 2)),
]
LANE_VARIABLE = n.Var(U32, "lane")  # a program on a grid starts by working it out


def _draw_shape(choices: Choices, support: Support, palette: Palette) -> Shape:
    shapes = GRID_SHAPES if "grids" in palette.constructs else LINEAR_SHAPES
    fitting = [shape for shape in shapes if shape.group_size <= support.max_workgroup]
    return choices.pick(fitting or [_linear(1)])


class RandomLaunch:
    """A parameter is declared, and its value drawn, when the program first names it."""

    def __init__(self, choices: Choices, support: Support, palette: Palette) -> None:
        self.choices = choices
        self.support = support
        self.shape = _draw_shape(choices, support, palette)
        self.lane: n.Expr = LANE_VARIABLE if self.shape.is_grid else n.Id(U32, "global_id")  # below LANES
        self.params: list[Param] = []
        self.args: dict[str, Value] = {}

    def buffer(self, name: str, kind: Type, role: Role, count: int = LANES) -> str:
        if name in self.args:
            return name
        self.params.append(Param(name, kind, role))
        if role is Role.OUT:
            self.args[name] = Buffer.unwritten(kind, count)
        else:
            self.args[name] = Buffer(kind, input_data(self.choices, kind, count, self.support))
        return name

    def scalar(self, kind: Type) -> n.Expr:
        """One of two scalar parameters of this type."""
        letter = self.choices.pick("st")
        name = f"{letter}_{kind}"
        if name not in self.args:
            self.params.append(Param(name, kind, Role.SCALAR))
            self.args[name] = kind.from_bits(constant_bits(self.choices, kind, self.support))
        return n.Var(kind, name)
