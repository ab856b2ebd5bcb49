"""The values of immediate operands."""

from __future__ import annotations

import numpy as np

from lanediff.reference.ptx.isa.forms import Unknown, Value, dtype
from lanediff.reference.ptx.syntax.nodes import Immediate, width

from .registers import RAW


def literal(operand: Immediate, kind: str) -> Value:
    if kind == "pred":
        return np.bool_(operand.value)
    bits = width(kind)
    if dtype(kind).kind != "f" or operand.float_bits == bits:
        return RAW[bits].type(operand.value % (1 << bits)).view(dtype(kind))
    if not operand.float_bits:
        raise Unknown
    written = RAW[operand.float_bits].type(operand.value).view(f"f{operand.float_bits // 8}")
    return written.astype(dtype(kind))
