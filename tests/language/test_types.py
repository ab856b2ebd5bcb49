"""Each row of the type table agrees with NumPy, and a type still behaves as its name."""

import pickle

import ml_dtypes
import numpy as np
import pytest

from lanediff.reference.types import ALL_TYPES, ARGUMENT_TYPES, FLOATS, INTEGERS, NARROW_FLOATS, Category, Type

NUMPY_KINDS = {Category.BOOL: "b", Category.UNSIGNED: "u", Category.SIGNED: "i", Category.FLOAT: "f"}


@pytest.mark.parametrize("kind", ALL_TYPES)
def test_a_row_agrees_with_its_dtype(kind):
    assert kind.bits == 8 * kind.dtype.itemsize
    assert kind.dtype.kind == ("V" if kind == "bf16" else NUMPY_KINDS[kind.category])  # ml_dtypes has no kind


@pytest.mark.parametrize("kind", INTEGERS)
def test_an_integer_has_numpys_range_and_no_float_format(kind):
    assert kind.lowest == np.iinfo(kind.dtype).min
    assert kind.highest == np.iinfo(kind.dtype).max
    assert kind.unsigned.dtype == kind.raw
    with pytest.raises(TypeError, match="no float format"):
        _ = kind.float_format


@pytest.mark.parametrize("kind", dict.fromkeys([*FLOATS, *NARROW_FLOATS]))
def test_a_float_format_gives_numpys_limits(kind):
    layout = kind.float_format
    assert 1 + layout.exponent_bits + layout.mantissa_bits == kind.bits
    assert layout.largest == ml_dtypes.finfo(kind.dtype).max
    assert layout.smallest_normal == ml_dtypes.finfo(kind.dtype).smallest_normal


@pytest.mark.parametrize("name", ARGUMENT_TYPES)
def test_a_type_is_its_name(name):
    kind = Type(name)
    assert kind is ARGUMENT_TYPES[name]
    assert kind == kind.value == f"{kind}" == name
    assert pickle.loads(pickle.dumps(kind)) is kind
