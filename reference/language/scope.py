"""What the parser knows at one point of a function: its names, their types, and which are assigned."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from lanediff.reference.errors import InputError, suggest
from lanediff.reference.launch.code import Role
from lanediff.reference.source import Source
from lanediff.reference.types import NARROW_FLOATS, TYPES, Type

from .nodes import Shared

MAX_DEPTH = 100
MAX_NODES = 100_000  # in all the kernels of a program, after helpers are inlined

# The variables that every path to some point has assigned, or None if no path arrives there.
Assigned: TypeAlias = frozenset[str] | None


@dataclass(frozen=True)
class Memory:
    """A buffer or a shared array."""

    name: str  # as the kernel calls it, which a helper need not
    type: Type
    writable: bool


class Annotation(NamedTuple):
    type: Type
    role: Role


@dataclass
class Unit:
    """One kernel's worth of parsing, shared by the helpers inlined into it."""

    source: Source
    helpers: dict[str, ast.FunctionDef]
    shared: dict[str, Shared] = field(default_factory=dict)
    calling: list[str] = field(default_factory=list)  # the helpers that are being inlined, outermost first
    depth: int = 0
    size: int = 0

    def error(self, node: ast.AST, message: str, fix: str) -> InputError:
        line = getattr(node, "lineno", 1)
        return InputError(message, fix, self.source.where(line), (line,))

    @contextmanager
    def nested(self, node: ast.AST) -> Iterator[None]:
        """Counts a node toward the limits on depth and size."""
        self.depth += 1
        self.size += 1
        if self.depth > MAX_DEPTH:
            raise self.error(node, f"the program nests more than {MAX_DEPTH} deep", "assign parts of it to variables.")
        if self.size > MAX_NODES:
            raise self.error(node, f"the program has more than {MAX_NODES:,} nodes", "use a loop, or split the case.")
        yield
        self.depth -= 1

    def type_named(self, node: ast.expr) -> Type:
        name = name_of(node)
        if name in NARROW_FLOATS and name not in TYPES:
            fix = (
                "compute in f32, or test a CUDA kernel of your own against a `model`: its arguments can have this type."
            )
            raise self.error(node, f"the kernel language has no {name}", fix)
        if name not in TYPES:
            raise self.error(node, f"`{name or 'this'}` is not a type", suggest(name, TYPES))
        return TYPES[name]

    def annotation(self, node: ast.expr) -> Annotation:
        match node:
            case ast.Subscript(value=ast.Name(id="In" | "Out" | "InOut" as role), slice=element):
                return Annotation(self.type_named(element), Role(role))
            case ast.Subscript():
                raise self.error(node, "this is not a buffer type", "write In[T], Out[T] or InOut[T].")
        return Annotation(self.type_named(node), Role.SCALAR)


@dataclass
class Scope:
    """The kernel's own body, or that of one call of a helper."""

    unit: Unit
    memory: dict[str, Memory] = field(default_factory=dict)
    types: dict[str, Type] = field(default_factory=dict)  # of the variables
    assigned: Assigned = frozenset()
    result: Type | None = None
    in_helper: bool = False
    loop_exits: list[list[Assigned]] = field(default_factory=list)  # for each open loop, at each way out of it

    @property
    def is_reachable(self) -> bool:
        return self.assigned is not None

    def has(self, name: str) -> bool:
        return name in self.types or name in self.memory

    def define(self, node: ast.AST, name: str, kind: Type) -> None:
        """Notes an assignment to a variable."""
        if name in self.memory:
            raise self.unit.error(node, f"`{name}` is a buffer", f"store to an element, `{name}[i] = ...`.")
        known = self.types.setdefault(name, kind)
        if known is not kind:
            fix = f"a variable has one type: write `{known}(...)` here, or `{kind}(...)` where it is first assigned."
            raise self.unit.error(node, f"`{name}` is {known}, and this value is {kind}", fix)
        if self.assigned is not None:
            self.assigned = self.assigned | {name}

    def join(self, paths: list[Assigned]) -> None:
        """Goes on from where these paths meet."""
        arriving = [path for path in paths if path is not None]
        if arriving:
            self.assigned = frozenset.intersection(*arriving)
        else:
            self.assigned = None

    def buffer(self, node: ast.expr, writing: bool = False) -> Memory:
        name = name_of(node)
        if name not in self.memory:
            raise self.unit.error(node, f"`{name or 'this'}` is not a buffer", suggest(name, self.memory))
        if writing and not self.memory[name].writable:
            raise self.unit.error(node, f"`{name}` is an In buffer, and this writes it", "declare it InOut or Out.")
        return self.memory[name]


def name_of(node: ast.expr) -> str:
    """Empty unless it is a bare name."""
    if isinstance(node, ast.Name):
        return node.id
    return ""
