"""Hypothesis strategies. Pass what `programs` and `inputs_of` draw to `lanediff.assert_conforms`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any

import numpy as np
from hypothesis import reject
from hypothesis import strategies as st

from lanediff.generators.casefile.case import Case
from lanediff.generators.casefile.data import as_elements
from lanediff.generators.fuzz.choices import Choices
from lanediff.generators.fuzz.language.export import case_files, spelled
from lanediff.generators.fuzz.language.expressions import Expressions
from lanediff.generators.fuzz.language.generate import generate
from lanediff.generators.fuzz.language.vocabulary import Vocabulary, draw_palette
from lanediff.generators.fuzz.values import input_data
from lanediff.reference.errors import InputError, suggest
from lanediff.reference.language import nodes as n
from lanediff.reference.language.printer import print_expression
from lanediff.reference.language.support import EVERYTHING, Support
from lanediff.reference.types import TYPES, Array, Type

from .boundaries import boundary_values
from .inputs import guessed, input_types, is_valid, stored_input, with_inputs, with_model_answers
from .noise import random_words
from .step_budget import step_budget

__all__ = ["CsrGraph", "buffers", "csr_graphs", "expressions", "inputs_of", "programs", "values"]
DRAWN_ELEMENTS = 16  # Hypothesis is slow to draw and shrink more, so longer buffers are noise with this many edits


class _Drawn(Choices):
    def __init__(self, draw: st.DrawFn) -> None:
        self.draw = draw

    def below(self, limit: int) -> int:
        return self.draw(st.integers(0, limit - 1))


@dataclass(frozen=True, repr=False)
class _Shown(Case):
    """Hypothesis prints a failing example, so it should read as what to save."""

    text: Callable[[], str] = str

    def __repr__(self) -> str:
        return f'"""\n{self.text()}"""'

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def _shown(case: Case, text: Callable[[], str]) -> Case:
    return _Shown(**{field.name: getattr(case, field.name) for field in fields(Case)}, text=text)


def _type(name: str) -> Type:
    if name not in TYPES:
        raise InputError(f"`{name}` is not a type", suggest(name, TYPES))
    return TYPES[name]


@st.composite
def programs(draw: st.DrawFn, exclude: Iterable[str] = (), statements: int = 6, support: Support = EVERYTHING) -> Case:
    """Valid programs with their inputs, of about so many statements. `exclude` is as for `lanediff fuzz`."""
    program = generate(_Drawn(draw), Vocabulary(support, statements=statements).without(exclude)).with_source()
    return _shown(program.case(), lambda: case_files(program, "program")["program.yaml"].decode())


@cache
def values(kind: str) -> st.SearchStrategy[Any]:
    """NumPy scalars of a type, with its boundary values among them."""
    element = _type(kind)
    plain = (
        st.floats(width=32 if element.bits == 32 else 64)
        if element.is_float
        else st.integers(element.lowest, element.highest)
    )
    return st.one_of(plain.map(element.dtype.type), st.sampled_from(list(boundary_values(kind))))


@st.composite
def buffers(draw: st.DrawFn, kind: str, count: int | st.SearchStrategy[int] | None = None) -> Array:
    """Arrays of a type, of 1 to 256 elements by default."""
    element, count = _type(kind), st.integers(1, 256) if count is None else count
    length = draw(count) if isinstance(count, st.SearchStrategy) else count
    if length <= DRAWN_ELEMENTS:
        return np.array([draw(values(kind)) for _ in range(length)], element.dtype)
    data = input_data(_Drawn(draw), element, length)
    data[(1 << draw(st.integers(0, 3 * length.bit_length()))) - 1 :] = 0  # mostly past the end, but it shrinks to none
    return _edited(draw, data.view(element.dtype), values(kind), 0)


def _edited(draw: st.DrawFn, data: Array, elements: st.SearchStrategy[Any], least: int) -> Array:
    edits = st.lists(st.tuples(st.integers(0, len(data) - 1), elements), min_size=least, max_size=DRAWN_ELEMENTS)
    edited = data.copy()
    for index, value in draw(edits):
        edited[index] = value
    return edited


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
    """A case on other inputs, without its `expect`. Inputs on which the program is invalid are skipped.

    The named buffers and scalars are drawn from the strategy given, or by their type for None, and the `model` is run
    again. With no names, any inputs may change, as far as the case allows, and a failure shrinks toward those stored.
    """
    kinds = input_types(case)
    for name in chosen.keys() - kinds.keys():
        raise InputError(f"`{name}` is not an input of {case.id}", suggest(name, kinds))
    if not chosen:
        if not (stored := {name: data for name in kinds if len(data := stored_input(case, name))}):
            raise InputError(f"{case.id} has no inputs to vary", "choose a case with a scalar, or a buffer with data.")
        steps = step_budget(case.specification) if case.specification else 0
        # As arguments, the case and its data would be spelled out in the strategy's repr.
        return st.composite(lambda draw: _guess(draw, case, stored, steps))()

    def elements(name: str) -> st.SearchStrategy[Array]:
        own = chosen[name]
        drawn = buffers(kinds[name], len(stored_input(case, name))) if own is None else own
        return drawn.map(lambda value: as_elements(value, kinds[name]))

    return (
        st.fixed_dictionaries({name: elements(name) for name in chosen})
        .map(lambda inputs: (with_inputs(case, inputs), inputs))
        .filter(lambda pair: is_valid(pair[0]))
        .map(lambda pair: _showing_inputs(with_model_answers(pair[0]), pair[1]))
    )


def _guess(draw: st.DrawFn, case: Case, stored: Mapping[str, Array], steps: int) -> Case:
    """Each input keeps the boldest drawn change that the case allows. New data seldom makes a graph; an edit may."""
    kinds, inputs, variant = input_types(case), dict[str, Array](), None
    names = draw(st.permutations(list(stored)))
    for name in names[: draw(st.integers(1, len(names)))]:
        changes = _changes(draw, kinds[name], stored[name])
        for data in changes[: draw(st.integers(1, len(changes)))][::-1]:
            if data.tobytes() != stored[name].tobytes() and (allowed := guessed(case, inputs | {name: data}, steps)):
                inputs[name], variant = data, allowed
                break
    if not variant:
        reject()
    return _showing_inputs(variant, inputs)


def _changes(draw: st.DrawFn, kind: Type, stored: Array) -> list[Array]:
    """From the mildest: a few elements near those stored, a few of any value, a shuffle, and all new."""
    near = st.integers(0, len(stored) - 1).map(lambda index: stored[index])
    if kind.is_integer:
        near |= near.flatmap(lambda x: st.integers(max(int(x) - 2, kind.lowest), min(int(x) + 2, kind.highest)))
    return [
        _edited(draw, stored, near, 1),
        _edited(draw, stored, values(kind), 1),
        stored[np.argsort(random_words(draw(st.integers(0, 1 << 31)), 0, len(stored)))],
        draw(buffers(kind, len(stored))).view(kind.storage),
    ]


def _showing_inputs(case: Case, inputs: Mapping[str, Array]) -> Case:
    kinds = input_types(case)
    return _shown(case, lambda: "".join(f"{name}: [{spelled(kinds[name], data)}]\n" for name, data in inputs.items()))
