"""The reference looks each float type up in a table, so one that it was never taught is an error and not an f64."""

import numpy as np
import pytest

from lanediff.reference.interpreter.approximations import APPROXIMATIONS_BY_TYPE
from lanediff.reference.interpreter.floats import COMPUTED_NAN, FMA
from lanediff.reference.interpreter.oracle import predict
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import APPROXIMATE, SIGNATURES, Op
from lanediff.reference.launch.plan import single_launch
from lanediff.reference.types import E5M2, F32, FLOATS, U32


def evaluate(value):
    kernel = n.Kernel("main", (1, 1, 1), (), (n.Evaluate(value),))
    return predict(single_launch(kernel, (1, 1, 1), {}))


USES = {
    "fma": lambda x: n.apply(Op.FMA, x, x, x),
    "an approximate function": lambda x: n.apply(Op.SIN, x),
    "the bits of a sum": lambda x: n.bitcast(x.type.unsigned, n.apply(Op.ADD, x, x)),
    "a cast to an integer": lambda x: n.cast(U32, x),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_a_type_that_a_table_lacks_is_an_error(use):
    evaluate(use(n.const(F32, 1.5)))
    value = use(n.const(E5M2, 1.5))
    with pytest.raises(KeyError, match="e5m2"):
        evaluate(value)


def test_the_tables_have_every_float_of_the_language():
    assert set(FMA) == set(FLOATS)
    assert set(COMPUTED_NAN) == set(FLOATS)
    for kind, bits in COMPUTED_NAN.items():
        assert np.isnan(kind.from_bits(bits))


def test_every_approximation_has_a_bound_for_each_type_that_it_takes():
    signatures = {(kind, op) for op in APPROXIMATE for kind in SIGNATURES[op].types}
    assert {(kind, op) for kind, rows in APPROXIMATIONS_BY_TYPE.items() for op in rows} == signatures
