"""The `__device__` and `__constant__` variables of a loaded file, as arrays that last from one launch to the next."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lanediff.backends.cuda.ptx_text import with_bodies_of
from lanediff.backends.frontend.entries import demangled
from lanediff.backends.registry import INTERPRETER
from lanediff.generators.arrays import Bound
from lanediff.isolation.signatures import signatures_of
from lanediff.oracle.judge import Judge
from lanediff.reference.errors import InputError, Unsupported, suggest
from lanediff.reference.launch.code import OwnKernel
from lanediff.reference.launch.signature import Opaque, Signatures, Variable, dtype_of, pointer_offsets
from lanediff.reference.ptx.machine.memory import DeviceMemory
from lanediff.reference.ptx.machine.program import Program
from lanediff.reference.ptx.machine.variables import lasting_regions
from lanediff.reference.ptx.syntax.nodes import Module, names_in
from lanediff.reference.ptx.syntax.parser import parse_ptx
from lanediff.reference.ptx.syntax.signature import variables_of
from lanediff.reference.types import Array

SEQUENCE_FIX = "`load` the file again for a fresh start, or make these launches the `steps` of a case file."


class Variables:
    def __init__(self, file: OwnKernel, judge: Judge) -> None:
        self.lost: set[str] = set()  # the symbols of those that a launch changed, and that are no arrays here
        self._file = file
        self._judge = judge
        self._arrays: dict[str, Array] = {}
        self._code: dict[str, _Code] = {}  # by entry

    def __getitem__(self, name: str) -> Array:
        """The variable itself: what is assigned to its elements is what the next launch sees."""
        if name not in self._arrays:
            variables = signatures_of(self._file, []).variables
            first_values = self._code_of(self._file).first_values
            known = {x for x in variables.keys() & first_values.keys() if not pointer_offsets(variables[x].layout)}
            if name not in known:
                message = f"the compiled code has no variable `{name}` that holds only numbers"
                raise InputError(message, suggest(name, known), self._file.source.file)
            self._arrays[name] = _as_array(variables[name], first_values[name])
        return self._arrays[name]

    def __setitem__(self, name: str, values: object) -> None:
        self[name][...] = values

    def _code_of(self, kernel: OwnKernel) -> _Code:
        if kernel.name not in self._code:
            interpreter = self._judge.on(INTERPRETER)
            ptx, symbol = interpreter.runner.own_ptx(interpreter.spec, kernel)
            self._code[kernel.name] = _read_code(parse_ptx(with_bodies_of(ptx, [symbol]), kernel.source.file), symbol)
        return self._code[kernel.name]

    def add_to(self, bound: Bound, kernel: OwnKernel, signatures: Signatures) -> None:
        """Those that the user has set, and those that the kernel could change, become buffers of the launch."""
        if self.lost and (lost := self.lost & self._code_of(kernel).symbols):
            message = (
                f"an earlier launch changed `{demangled(min(lost))}`, and a variable that holds an address or is "
                "inside a function does not last from one launch to the next"
            )
            raise Unsupported(message, SEQUENCE_FIX, kernel.source.file)
        for name, variable in signatures.variables.items():
            if pointer_offsets(variable.layout) or (variable.is_constant and name not in self._arrays):
                continue
            if first_value := self._code_of(kernel).first_values.get(name):
                array = self._arrays.setdefault(name, _as_array(variable, first_value))
                label = f"::{name}" if name in bound.args else name
                bound.add_arrays({label: array})
                bound.buffers[label] = replace(bound.buffers[label], variable=name)


class _Code(NamedTuple):
    """The variables that an entry names, or all if there is no entry."""

    symbols: set[str]
    first_values: dict[str, bytes]  # by name. One that starts as an address is left out


def _read_code(module: Module, entry: str) -> _Code:
    variables = variables_of(module)
    if entry:
        named = Program(module, module.functions[entry]).variables
        variables = {name: x for name, x in variables.items() if x.name in named}
    plain = {name: x for name, x in variables.items() if not names_in(*x.initial or ())}
    regions = lasting_regions(module, {x.name: x for x in plain.values()}, DeviceMemory())
    first_values = {name: regions[x.name].data.tobytes() for name, x in plain.items()}
    return _Code({x.name for x in variables.values()}, first_values)


def _as_array(variable: Variable, data: bytes) -> Array:
    dtype = np.dtype(np.uint8) if isinstance(variable.layout, Opaque) else dtype_of(variable.layout)
    array = np.frombuffer(data, dtype).copy()
    return array if isinstance(variable.layout, Opaque) else array.reshape(array.shape[1:])
