"""Copies between registers, and conversions between generic addresses and those of one space."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .forms import WORD, Form
from .meanings import Computation, Fusion, instruction, uniform
from .spaces import SPACE_NAMES, WINDOW_SHIFT, WINDOWS


@instruction("mov", f"pred|{WORD}", "")
def _move(form: Form) -> Computation:
    return replace(uniform(form.type, 1, lambda value: value), copies=True, fusion=Fusion.PASSES_ON)


def _window(form: Form) -> int:
    return WINDOWS[SPACE_NAMES[form.need(*SPACE_NAMES)]]


@instruction("cvta", "u64")
def _convert_address(form: Form) -> Computation:
    window = np.uint64(_window(form))
    move = np.subtract if form.take("to") else np.add
    return uniform("u64", 1, lambda address: move(address, window))


@instruction("isspacep", "")
def _is_in_space(form: Form) -> Computation:
    number = _window(form) >> WINDOW_SHIFT
    return Computation(lambda address: address >> WINDOW_SHIFT == number, sources=["u64"], results=["pred"])
