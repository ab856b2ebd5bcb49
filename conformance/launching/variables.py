"""The `__device__` and `__constant__` variables of a loaded file, as arrays that last from one launch to the next."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lanediff.backends.cuda.ptx_text import with_bodies_of
from lanediff.backends.registry import INTERPRETER
from lanediff.generators.arrays import Bound
from lanediff.isolation.signatures import signatures_of
from lanediff.oracle.judge import Judge
from lanediff.reference.errors import InputError, suggest
from lanediff.reference.launch.code import OwnKernel
from lanediff.reference.launch.signature import Opaque, Signatures, Variable, dtype_of
from lanediff.reference.ptx.machine.memory import DeviceMemory
from lanediff.reference.ptx.machine.program import Program
from lanediff.reference.ptx.machine.variables import lasting_regions
from lanediff.reference.ptx.syntax.nodes import names_in
from lanediff.reference.ptx.syntax.parser import parse_ptx
from lanediff.reference.ptx.syntax.signature import variables_of
from lanediff.reference.types import Array


class Variables:
    def __init__(self, file: OwnKernel, judge: Judge) -> None:
        self._file = file
        self._judge = judge
        self._arrays: dict[str, Array] = {}
        self._used: dict[str, dict[str, bytes]] = {}  # by entry, with their first values

    def __getitem__(self, name: str) -> Array:
        """The variable itself: what is assigned to its elements is what the next launch sees."""
        if name not in self._arrays:
            variables = signatures_of(self._file, []).variables
            first_values = self._first_values(self._file)
            if name not in variables.keys() & first_values.keys():
                message = f"the compiled code has no variable `{name}` that holds only numbers"
                raise InputError(message, suggest(name, variables.keys() & first_values.keys()), self._file.source.file)
            self._arrays[name] = _as_array(variables[name], first_values[name])
        return self._arrays[name]

    def __setitem__(self, name: str, values: object) -> None:
        self[name][...] = values

    def _first_values(self, kernel: OwnKernel) -> dict[str, bytes]:
        """Of those that the kernel names, or of all if it has no entry. One that starts as an address is left out."""
        interpreter = self._judge.on(INTERPRETER)
        ptx, symbol = interpreter.runner.own_ptx(interpreter.spec, kernel)
        module = parse_ptx(with_bodies_of(ptx, [symbol]), kernel.source.file)
        variables = {name: x for name, x in variables_of(module).items() if not names_in(*x.initial or ())}
        if symbol:
            named = Program(module, module.functions[symbol]).names_read
            variables = {name: x for name, x in variables.items() if x.name in named}
        regions = lasting_regions(module, {x.name: x for x in variables.values()}, DeviceMemory())
        return {name: regions[x.name].data.tobytes() for name, x in variables.items()}

    def add_to(self, bound: Bound, kernel: OwnKernel, signatures: Signatures) -> None:
        """Those that the user has set, and those that the kernel could change, become buffers of the launch."""
        variables = signatures.variables
        wanted = [name for name in variables if name in self._arrays or not variables[name].is_constant]
        if wanted and kernel.name not in self._used:
            self._used[kernel.name] = self._first_values(kernel)
        for name in wanted:
            if first_value := self._used[kernel.name].get(name):
                array = self._arrays.setdefault(name, _as_array(variables[name], first_value))
                label = f"::{name}" if name in bound.args else name
                bound.add_arrays({label: array})
                bound.buffers[label] = replace(bound.buffers[label], variable=name)


def _as_array(variable: Variable, data: bytes) -> Array:
    dtype = np.dtype(np.uint8) if isinstance(variable.layout, Opaque) else dtype_of(variable.layout)
    array = np.frombuffer(data, dtype).copy()
    return array if isinstance(variable.layout, Opaque) else array.reshape(array.shape[1:])
