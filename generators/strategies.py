"""Hypothesis strategies. Pass what `programs`, `ptx_programs` and `inputs_of` draw to `lanediff.assert_conforms`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
from hypothesis import reject
from hypothesis import strategies as st

from lanediff.generators.casefile.case import Case
from lanediff.generators.casefile.data import as_elements
from lanediff.generators.fuzz.choices import Choices
from lanediff.generators.fuzz.language.export import case_files
from lanediff.generators.fuzz.language.expressions import Expressions
from lanediff.generators.fuzz.language.generate import generate
from lanediff.generators.fuzz.language.palette import draw_palette
from lanediff.generators.fuzz.language.vocabulary import Vocabulary
from lanediff.generators.fuzz.ptx.forms import families
from lanediff.generators.fuzz.ptx.generate import generate as generate_ptx
from lanediff.generators.fuzz.ptx.palette import Vocabulary as PtxVocabulary
from lanediff.generators.fuzz.ptx.palette import excludable
from lanediff.generators.fuzz.ptx.specimen import PtxSpecimen
from lanediff.generators.fuzz.spelling import spelled
from lanediff.generators.fuzz.values import input_data
from lanediff.reference.errors import InputError, suggest
from lanediff.reference.language import nodes as n
from lanediff.reference.language.printer import print_expression
from lanediff.reference.language.support import EVERYTHING, Support
from lanediff.reference.types import ARGUMENT_TYPES, BOOL, F32, F64, NARROW_FLOATS, TYPES, Array, Scalar, Type

from .boundaries import boundary_values
from .inputs import guessed, input_types, is_valid, stored_input, with_inputs, with_model_answers
from .noise import random_words
from .shown import shown_as
from .step_budget import step_budget

__all__ = ["CsrGraph", "buffers", "csr_graphs", "expressions", "inputs_of", "programs", "ptx_programs", "values"]

DRAWN_ELEMENTS = 16  # Hypothesis is slow to draw and shrink more, so longer buffers are noise with this many edits
_FLOATS = {
    F32: st.floats(width=32),
    F64: st.floats(width=64),
    **{kind: st.integers(0, kind.mask).map(kind.from_bits) for kind in NARROW_FLOATS},
}


class _Drawn(Choices):
    def __init__(self, draw: st.DrawFn) -> None:
        self.draw = draw

    def below(self, limit: int) -> int:
        return self.draw(st.integers(0, limit - 1))


def _type(name: str, among: Mapping[str, Type] = ARGUMENT_TYPES) -> Type:
    if name not in among:
        raise InputError(f"`{name}` is not a type that can be drawn here", suggest(name, among))
    return among[name]


@st.composite
def programs(draw: st.DrawFn, exclude: Iterable[str] = (), statements: int = 6, support: Support = EVERYTHING) -> Case:
    """Valid programs with their inputs, of about so many statements. `exclude` is as for `lanediff fuzz`."""
    vocabulary = Vocabulary(support, statements=statements).without(exclude)
    program = generate(_Drawn(draw), vocabulary).with_source()
    return shown_as(program.case(), lambda: case_files(program, "program")["program.yaml"].decode())


@st.composite
def ptx_programs(draw: st.DrawFn, exclude: Iterable[str] = (), statements: int = 2) -> Case:
    """Random PTX for sm_90, with its inputs and its answers. `exclude` is as for `lanediff fuzz`."""
    for name in (exclude := list(exclude)):
        if name not in excludable():
            raise InputError(f"`{name}` is not something that random PTX has", suggest(name, sorted(excludable())))
    choices = _Drawn(draw)
    vocabulary = PtxVocabulary(statements=statements).without(exclude)
    specimen = PtxSpecimen(*generate_ptx(choices, vocabulary, turn=choices.below(len(families()) ** 2)))

    def listing() -> str:
        files = specimen.files("program", (), {})
        return "".join(f"# {name}\n{files[name].decode()}" for name in ("program.ptx", "program.yaml"))

    return shown_as(specimen.case(), listing)


@st.composite
def expressions(
    draw: st.DrawFn, kind: str, variables: Mapping[str, str], depth: int = 3, exclude: Iterable[str] = ()
) -> str:
    """Source for an expression of a type, over variables given as name and type. Any lane can evaluate it alone."""
    vocabulary = Vocabulary().without([*exclude, "warps", "bitcast"])
    readable = [n.Var(_type(type_name, TYPES), name) for name, type_name in variables.items()]
    if not readable:
        raise InputError("an expression needs a variable", 'pass one, as in `{"x": "u32"}`.')
    result = _type(kind, TYPES)
    mentioned = [result, *(variable.type for variable in readable)]
    number_types = [each for each in dict.fromkeys(mentioned) if each is not BOOL]

    choices = _Drawn(draw)
    palette = draw_palette(choices, vocabulary)
    if number_types:
        palette = replace(palette, types=number_types)
    maker = Expressions(choices, vocabulary, palette)
    maker.readable = readable
    return print_expression(maker.operand(result, depth, literal=False))


@cache
def values(kind: str) -> st.SearchStrategy[Scalar]:
    """NumPy scalars of a type, with its boundary values among them."""
    element = _type(kind)
    plain = _FLOATS[element] if element.is_float else st.integers(element.lowest, element.highest)
    boundaries = st.sampled_from(list(boundary_values(kind)))
    return st.one_of(plain.map(element.dtype.type), boundaries)


@st.composite
def buffers(draw: st.DrawFn, kind: str, count: int | st.SearchStrategy[int] | None = None) -> Array:
    """Arrays of a type, of 1 to 256 elements by default."""
    element = _type(kind)
    if count is None:
        count = st.integers(1, 256)
    length = draw(count) if isinstance(count, st.SearchStrategy) else count
    if length <= DRAWN_ELEMENTS:
        return np.array([draw(values(kind)) for _ in range(length)], element.dtype)
    data = input_data(_Drawn(draw), element, length)
    # The noise mostly covers the whole buffer, but it shrinks to none.
    noise_length = 2 ** draw(st.integers(0, 3 * length.bit_length())) - 1
    data[noise_length:] = 0
    return _edited(draw, data.view(element.dtype), values(kind), min_edits=0)


def _edited(draw: st.DrawFn, data: Array, elements: st.SearchStrategy[Scalar], min_edits: int) -> Array:
    edit = st.tuples(st.integers(0, len(data) - 1), elements)
    edited = data.copy()
    for index, value in draw(st.lists(edit, min_size=min_edits, max_size=DRAWN_ELEMENTS)):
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
    any_row = st.lists(st.integers(0, nodes - 1), max_size=max_degree)
    rows = draw(st.lists(any_row, min_size=nodes, max_size=nodes))
    return CsrGraph(
        offsets=np.cumsum([0, *map(len, rows)], dtype=np.uint32),
        targets=np.array([target for row in rows for target in row], np.uint32),
    )


def inputs_of(case: Case, /, **chosen: st.SearchStrategy[npt.ArrayLike] | None) -> st.SearchStrategy[Case]:
    """A case on other inputs, without its `expect`. Inputs on which the program is invalid are skipped.

    The named buffers and scalars are drawn from the strategy given, or by their type for None, and the `model` is run
    again. With no names, any inputs may change, as far as the case allows, and a failure shrinks toward those stored.
    """
    kinds = input_types(case)
    for name in chosen:
        if name not in kinds:
            raise InputError(f"`{name}` is not an input of {case.id}", suggest(name, kinds))
    if chosen:
        return _named_inputs(case, chosen)
    return _any_inputs(case)


class _Variant(NamedTuple):
    case: Case
    inputs: Mapping[str, Array]  # those that are new

    def shown(self) -> Case:
        return shown_as(self.case, self._listing)

    def _listing(self) -> str:
        kinds = input_types(self.case)
        return "".join(f"{name}: [{spelled(kinds[name], data)}]\n" for name, data in self.inputs.items())


def _named_inputs(case: Case, chosen: Mapping[str, st.SearchStrategy[npt.ArrayLike] | None]) -> st.SearchStrategy[Case]:
    kinds = input_types(case)

    def elements(name: str) -> st.SearchStrategy[Array]:
        strategy = chosen[name]
        if strategy is None:
            strategy = buffers(kinds[name], len(stored_input(case, name)))
        return strategy.map(lambda value: as_elements(value, kinds[name]))

    def answered(variant: _Variant) -> Case:
        return _Variant(with_model_answers(variant.case), variant.inputs).shown()

    drawn = st.fixed_dictionaries({name: elements(name) for name in chosen})
    variants = drawn.map(lambda inputs: _Variant(with_inputs(case, inputs), inputs))
    return variants.filter(lambda variant: is_valid(variant.case)).map(answered)


def _any_inputs(case: Case) -> st.SearchStrategy[Case]:
    inputs = {name: stored_input(case, name) for name in input_types(case)}
    stored = {name: data for name, data in inputs.items() if len(data)}
    if not stored:
        raise InputError(f"{case.id} has no inputs to vary", "choose a case with a scalar, or a buffer with data.")
    steps = step_budget(case.specification) if case.specification else 0

    # A closure, since as arguments the case and its data would be spelled out in the strategy's repr.
    @st.composite
    def variants(draw: st.DrawFn) -> Case:
        return _guess(draw, case, stored, steps)

    return variants()


def _guess(draw: st.DrawFn, case: Case, stored: Mapping[str, Array], steps: int) -> Case:
    """Each input keeps the boldest drawn change that the case allows. New data seldom makes a graph; an edit may."""
    kinds = input_types(case)
    names = draw(st.permutations(list(stored)))
    count = draw(st.integers(1, len(names)))
    variant = _Variant(case, inputs={})
    for name in names[:count]:
        changes = _changes(draw, kinds[name], stored[name])
        boldness = draw(st.integers(1, len(changes)))
        for data in reversed(changes[:boldness]):
            if data.tobytes() == stored[name].tobytes():
                continue
            inputs = {**variant.inputs, name: data}
            allowed = guessed(case, inputs, steps)
            if allowed:
                variant = _Variant(allowed, inputs)
                break
    if not variant.inputs:
        reject()
    return variant.shown()


def _changes(draw: st.DrawFn, kind: Type, stored: Array) -> list[Array]:
    """From the mildest to the boldest."""
    few_near = _edited(draw, stored, _near(kind, stored), min_edits=1)
    few_of_any_value = _edited(draw, stored, values(kind), min_edits=1)
    seed = draw(st.integers(0, 1 << 31))
    shuffled = stored[np.argsort(random_words(seed, 0, len(stored)))]
    all_new = draw(buffers(kind, len(stored))).view(kind.storage)
    return [few_near, few_of_any_value, shuffled, all_new]


def _near(kind: Type, stored: Array) -> st.SearchStrategy[Scalar]:
    """The stored values, and for integers their neighbours too."""

    def neighbours(value: Scalar) -> st.SearchStrategy[int]:
        return st.integers(max(int(value) - 2, kind.lowest), min(int(value) + 2, kind.highest))

    elements = st.integers(0, len(stored) - 1).map(lambda index: stored[index])
    if kind.is_integer:
        return elements | elements.flatmap(neighbours)
    return elements
