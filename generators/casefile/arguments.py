"""Reads `args` and `inputs`: the named buffers and scalars of a case."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from lanediff.reference.errors import InputError, did_you_mean, suggest
from lanediff.reference.launch.code import Code
from lanediff.reference.launch.plan import MAX_BUFFER_BYTES, MAX_SPARSE_BYTES, Buffer
from lanediff.reference.types import BY_DTYPE_NAME, Array, Type

from .data import elements_from, read_buffer, read_scalar
from .fields import Field, Section
from .hosts import read_host


def check_bytes(total: int, field: Field, what: str, limit: int = MAX_BUFFER_BYTES) -> None:
    if total > limit:
        raise field.error(f"the {what} come to over {limit:,} bytes", "make them smaller.")


class _Generated(NamedTuple):
    """A value that the `inputs` function gave."""

    name: str
    value: object
    inputs: Field

    def elements(self, kind: Type) -> Array:
        return elements_from(self.value, kind, self.inputs, f"`{self.name}`")

    def scalar(self, kind: Type) -> np.generic:
        elements = self.elements(kind)
        if len(elements) != 1:
            raise self.inputs.error(f"`{self.name}` is a scalar, and the function gave an array", "return one number.")
        scalar: np.generic = elements.view(kind.dtype)[0]
        return scalar


def _generate(inputs: Field) -> dict[str, _Generated]:
    host = read_host(inputs)
    values = host()
    if not isinstance(values, Mapping):
        raise inputs.error("the `inputs` function gave no mapping", "return a dict of arrays and numbers.")
    return {name: _Generated(name, value, inputs) for name, value in values.items()}


class Arguments:
    """Each is built when first used, by the type that use gives it. One in `args` overrides one from `inputs`.

    A `user` is the field that names an argument, and is blamed if there is no such argument.
    """

    def __init__(self, document: Field, section: Section) -> None:
        self.fields = section.mapping("args")
        self.buffers: dict[str, Buffer] = {}
        self.scalars: dict[str, np.generic] = {}
        self.aliases: dict[str, str] = {}  # names that stand for the whole of another buffer
        self.used: set[str] = set()  # of those that are neither buffers nor scalars
        self.section = section.get("args", document)
        self._generated = _generate(section["inputs"]) if "inputs" in section else {}

    def __contains__(self, name: str) -> bool:
        return name in self.fields or name in self._generated

    @property
    def names(self) -> list[str]:
        return list({**self.fields, **self._generated})

    def generated_type(self, name: str) -> Type | None:
        dtype = getattr(self._generated[name].value, "dtype", None) if name in self._generated else None
        return BY_DTYPE_NAME.get(getattr(dtype, "name", ""))

    def buffer(self, name: str, kind: Type | None = None, user: Field | None = None) -> Buffer:
        if name not in self.buffers:
            self._add_buffer(name, kind, user)
        buffer = self.buffers[name]
        if kind and buffer.type is not kind:
            message = f"`{name}` holds {buffer.type} for one kernel and {kind} for another"
            raise self._error(user, message, "declare it alike in both, and cast or bitcast its elements.")
        return buffer

    def _add_buffer(self, name: str, kind: Type | None, user: Field | None) -> None:
        if name in self.fields:
            field = self.fields[name]
            buffer = read_buffer(field, kind or _stated_type(name, field))
        elif name in self._generated:
            field = self._generated[name].inputs
            if not kind:
                raise _untyped(name, field)
            buffer = Buffer(kind, self._generated[name].elements(kind))
        else:
            raise self._missing(name, user)
        self.add(name, buffer, field)

    def add(self, name: str, buffer: Buffer, field: Field) -> None:
        self.buffers[name] = buffer
        buffers = self.buffers.values()
        check_bytes(sum(x.data.nbytes for x in buffers if not x.sparse), field, "buffers")
        check_bytes(sum(x.data.nbytes for x in buffers if x.sparse), field, "large buffers", MAX_SPARSE_BYTES)

    def scalar(self, name: str, kind: Type, user: Field | None = None) -> np.generic:
        if name in self.fields:
            self.scalars[name] = read_scalar(self.fields[name], kind)
        elif name in self._generated:
            self.scalars[name] = self._generated[name].scalar(kind)
        else:
            raise self._missing(name, user)
        return self.scalars[name]

    def check_counts(self, kernels: Iterable[Code]) -> None:
        """Refuses buffers that state too large a `count`, before any is built."""
        sizes = {param.name: param.type.size for kernel in kernels for param in kernel.params}
        total = 0
        for name, field in self.fields.items():
            if count := field.find("count"):
                size = sizes.get(name, 1)
                total += count.integer(0, MAX_BUFFER_BYTES // size) * size
                check_bytes(total, field, "buffers")

    def check_all_used(self, kernels: Iterable[Code]) -> None:
        unused = self._unused()
        if not unused:
            return
        name = unused[0]
        params = [param.name for kernel in kernels for param in kernel.params]
        if name in params:
            fix = "every launch gives that parameter another value, so remove this one."
        else:
            fix = suggest(name, params)
        raise self.fields[name].key_error(f"no kernel takes `{name}`", fix)

    def _unused(self) -> list[str]:
        used = {*self.buffers, *self.scalars, *self.used}
        return [name for name in self.fields if name not in used]

    def _missing(self, name: str, user: Field | None) -> InputError:
        hint = did_you_mean(name, self._unused())
        fix = f"add `{name}:` under `args`"
        fix += f"; {hint}" if hint else "."
        return self._error(user, f"nothing in `args` is called `{name}`", fix)

    def _error(self, user: Field | None, message: str, fix: str) -> InputError:
        return (user or self.section).error(message, fix)


def _stated_type(name: str, field: Field) -> Type:
    stated = field.find("type")
    if not stated:
        raise _untyped(name, field)
    return stated.type()


def _untyped(name: str, field: Field) -> InputError:
    return field.error(f"no kernel takes `{name}`, so it has no type", "pass it to one, or add `type:`.")
