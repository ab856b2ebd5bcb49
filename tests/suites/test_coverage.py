"""What the ops suite covers, read from its parsed kernels and their data and never from its ids."""

import itertools
from collections import defaultdict

import numpy as np
import pytest

from lanediff import SIGNATURES, Op, Type, boundary_values
from lanediff import nodes as n
from lanediff.generators.casefile.selection import select
from lanediff.reference.language.ops import FIXED_OPERANDS, Family
from lanediff.reference.types import INTEGERS
from lanediff.session.suites import suites_folder

LANGUAGE_SUITES = ["atomics", "ops", "control", "memory", "barriers", "warps", "launch"]


def bits(values, kind):
    return np.atleast_1d(values).astype(kind.storage).view(kind.raw).tolist()


def operand(node, variables, case):
    """Its source and its bits in each lane, or None unless it reaches the operation unchanged."""
    node = variables.get(node, node)
    match node:
        case n.Const():
            return "literal", [node.bits]
        case n.Var(name=name) if name in case.scalars:
            return "scalar", bits(case.scalars[name], node.type)
        case n.Load(index=index) if variables.get(index, index) == n.Id(Type.U32, "global_id"):
            return "memory", bits(case.specification.buffers[node.buffer].data, node.type)
    return None


def uses(case):
    """For each operation whose result is stored as it is: its form, its operands' sources and the bits they take."""
    [launch] = case.specification.launches
    body = launch.kernel.body
    variables = {n.Var(x.value.type, x.name): x.value for x in body if isinstance(x, n.Assign)}
    for node in (x.value for x in body if isinstance(x, n.Store) and isinstance(x.value, n.Apply | n.Atomic)):
        operands = [operand(arg, variables, case) for arg in node.args]
        if None not in operands:
            columns = [values for _, values in operands]
            lanes = max(map(len, columns), default=1)
            form = node.op, tuple(arg.type for arg in node.args), node.type
            rows = zip(*(column * (lanes // len(column)) for column in columns), strict=True)
            yield form, tuple(source for source, _ in operands), rows


def covered(*selectors):
    """The forms and sources that meet the whole cross product of their boundary values within one case."""
    found = set()
    for ref in select(selectors, suites_folder()):
        met = defaultdict(set)
        for form, sources, rows in uses(ref.build()):
            met[form, sources].update(rows)
        for (form, sources), rows in met.items():
            wanted = itertools.product(*(set(bits(boundary_values(kind), kind)) for kind in form[1]))
            if not sources or rows.issuperset(wanted):
                found.add((form, sources))
    return found


def forms(op):
    row = SIGNATURES[op]
    for kind in row.types:
        operands = tuple(FIXED_OPERANDS.get(letter, kind) for letter in row.operands)
        if row.family is not Family.CONVERSION:
            yield op, operands, row.result or kind
        else:
            fitting = [x for x in row.types if op is Op.CAST or x.bits == kind.bits]
            yield from ((op, operands, result) for result in fitting if result is not kind)


def source_choices(count):
    yield ("memory",) * count
    for place, source in itertools.product(range(count), ["scalar", "literal"]):
        yield tuple(source if at == place else "memory" for at in range(count))


def forms_and_sources(ops):
    return {(form, sources) for op in ops for form in forms(op) for sources in source_choices(len(form[1]))}


def test_a_sample_of_signatures_meets_every_boundary_value():
    wanted = forms_and_sources([Op.DIV, Op.CLZ])
    assert len(wanted) > 50
    assert wanted - covered("ops/boundaries[op=div,", "ops/boundaries[op=clz,") == set()


@pytest.mark.full
def test_every_signature_source_and_count_type_meets_every_boundary_value():
    """One test, since each pytest-xdist worker would otherwise read the suites again."""
    wanted = forms_and_sources(SIGNATURES)
    assert {form[0] for form, _ in wanted} == set(SIGNATURES)
    shifts = [op for op, row in SIGNATURES.items() if "N" in row.operands]
    counts = itertools.product(shifts, INTEGERS, INTEGERS)
    wanted |= {((op, (kind, count), kind), ("memory", "memory")) for op, kind, count in counts}
    assert wanted - covered("ops/boundaries", "ops/conversions", "ops/atomic", "ops/shifts/count_types") == set()


def test_the_language_suites_hold_3000_cases():
    assert len(select(LANGUAGE_SUITES, suites_folder())) >= 3000
