"""Hypothesis strategies. Pass what `programs` and `inputs_of` draw to `lanediff.assert_conforms`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from lanediff.reference.interpreter.oracle import predict
from lanediff.reference.language import nodes as n
from lanediff.reference.language.errors import InputError, InvalidProgram, suggest
from lanediff.reference.language.plan import Buffer, Launch, Plan
from lanediff.reference.language.printer import print_expression
from lanediff.reference.language.support import EVERYTHING, Support
from lanediff.reference.language.types import TYPES, Array, Type

from .boundaries import boundary_values
from .casefile.case import Case
from .casefile.data import as_elements
from .fuzz.choices import Choices
from .fuzz.export import case_files, spelled
from .fuzz.expressions import Expressions
from .fuzz.generate import generate
from .fuzz.vocabulary import Vocabulary, draw_palette

__all__ = ["CsrGraph", "buffers", "csr_graphs", "expressions", "inputs_of", "programs", "values"]


class _Drawn(Choices):
    def __init__(self, draw: st.DrawFn) -> None:
        self.draw = draw

    def below(self, limit: int) -> int:
        return self.draw(st.integers(0, limit - 1))


@dataclass(frozen=True, repr=False)
class _Shown(Case):
    """Hypothesis prints a failing example, so it should read as what to save."""

    text: str = ""

    def __repr__(self) -> str:
        return f'"""\n{self.text}"""'

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def _shown(case: Case, text: str) -> Case:
    return _Shown(**{field.name: getattr(case, field.name) for field in fields(Case)}, text=text)


def _type(name: str) -> Type:
    if name not in TYPES:
        raise InputError(f"`{name}` is not a type", suggest(name, TYPES))
    return TYPES[name]


@st.composite
def programs(draw: st.DrawFn, exclude: Iterable[str] = (), statements: int = 6, support: Support = EVERYTHING) -> Case:
    """Valid programs with their inputs, of about so many statements. `exclude` is as for `lanediff fuzz`."""
    program = generate(_Drawn(draw), Vocabulary(support, statements=statements).without(exclude)).with_source()
    return _shown(program.case(), case_files(program, "program")["program.yaml"].decode())


def values(kind: str) -> st.SearchStrategy[Any]:
    """NumPy scalars of a type, with its boundary values among them."""
    element = _type(kind)
    plain = (
        st.floats(width=32 if element.bits == 32 else 64)
        if element.is_float
        else st.integers(element.lowest, element.highest)
    )
    return st.one_of(plain.map(element.dtype.type), st.sampled_from(list(boundary_values(kind))))


def buffers(kind: str, count: int | st.SearchStrategy[int] | None = None) -> st.SearchStrategy[Array]:
    """Arrays of a type, of 1 to 256 elements by default."""
    return arrays(_type(kind).dtype, st.integers(1, 256) if count is None else count, elements=values(kind))


@dataclass(frozen=True)
class CsrGraph:
    offsets: Array  # u32, one more than there are nodes
    targets: Array  # u32

    @property
    def nodes(self) -> int:
        return len(self.offsets) - 1


@st.composite
def csr_graphs(draw: st.DrawFn, max_nodes: int = 64, max_degree: int = 8) -> CsrGraph:
    """Directed graphs of at least one node. Self-loops and repeated edges occur."""
    nodes = draw(st.integers(1, max_nodes))
    rows = draw(st.lists(st.lists(st.integers(0, nodes - 1), max_size=max_degree), min_size=nodes, max_size=nodes))
    return CsrGraph(
        np.cumsum([0, *map(len, rows)], dtype=np.uint32), np.array([x for row in rows for x in row], np.uint32)
    )


@st.composite
def expressions(
    draw: st.DrawFn, kind: str, variables: Mapping[str, str], depth: int = 3, exclude: Iterable[str] = ()
) -> str:
    """Source for an expression of a type, over variables given as name and type. Any lane can evaluate it alone."""
    choices, vocabulary = _Drawn(draw), Vocabulary().without([*exclude, "warps", "bitcast"])
    readable = [n.Var(_type(of), name) for name, of in variables.items()]
    if not readable:
        raise InputError("an expression needs a variable", 'pass one, as in `{"x": "u32"}`.')
    types = [
        x for x in dict.fromkeys([_type(kind), *(variable.type for variable in readable)]) if x.bits > 8 or x.is_integer
    ]
    palette = draw_palette(choices, vocabulary)
    maker = Expressions(choices, vocabulary, replace(palette, types=types or palette.types))
    maker.readable = readable
    return print_expression(maker.operand(_type(kind), depth, literal=False))


def inputs_of(case: Case, /, **chosen: st.SearchStrategy[Any] | None) -> st.SearchStrategy[Case]:
    """A case on other inputs, without its `expect` but with its `model`.

    With no names, every buffer that has data is drawn anew. Otherwise only the named buffers and scalars are, each
    from the strategy given, or by its type for None. Inputs on which the program is invalid are skipped.
    """
    plan = case.subject
    defaults = {name: buffers(x.type, len(x.data)) for name, x in plan.buffers.items() if not x.blank}
    names = list(chosen or defaults)
    defaults |= {x.name: values(x.type) for k in plan.kernels for x in k.params if x.name in case.scalars}
    for name in set(names) - defaults.keys():
        raise InputError(f"`{name}` is not an input of {case.id}", suggest(name, defaults))
    drawn = st.fixed_dictionaries(
        {name: defaults[name] if (own := chosen.get(name)) is None else own for name in names}
    )
    return drawn.map(lambda inputs: _with_inputs(case, inputs)).filter(_is_valid)


def _with_inputs(case: Case, inputs: Mapping[str, Any]) -> Case:
    kinds = {x.name: x.type for kernel in case.subject.kernels for x in kernel.params}
    kinds |= {name: buffer.type for name, buffer in case.subject.buffers.items()}
    data = {name: as_elements(value, kinds[name]) for name, value in inputs.items()}
    scalars = {name: data[name].view(kinds[name].dtype)[0] for name in inputs if name in case.scalars}

    def rebound(launch: Launch) -> Launch:
        return replace(launch, args={name: scalars.get(name, value) for name, value in launch.args.items()})

    def changed(plan: Plan | None) -> Plan | None:
        fresh = {name: Buffer(kinds[name], elements) for name, elements in data.items() if name not in scalars}
        return plan and replace(plan.map_launches(rebound), buffers={**plan.buffers, **fresh})

    new = replace(
        case, plan=changed(case.plan), own=changed(case.own), scalars={**case.scalars, **scalars}, selector=()
    )
    new = replace(new, answers=tuple(case.model(new.subject, new.scalars)) if case.model else (), budget=())
    return _shown(new, "".join(f"{name}: [{spelled(kinds[name], elements)}]\n" for name, elements in data.items()))


def _is_valid(case: Case) -> bool:
    try:
        return case.plan is None or bool(predict(case.plan))
    except InvalidProgram:
        return False
