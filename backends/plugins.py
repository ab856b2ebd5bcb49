"""Finds plug-in backends, and runs them as engines."""

from __future__ import annotations

import os
import pkgutil
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import entry_points
from typing import Any

import numpy as np

from lanediff.reference.errors import Crash, LanediffError, Unavailable, suggest
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.launch.code import Code, Dim3

from .engine import GUARD_BYTES, Device, Engine, Job, Slot
from .host import HostDevice
from .protocol import Backend, Memory

ENTRY_POINT_GROUP = "lanediff.backends"


def installed_plugins() -> dict[str, str]:
    return {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}


@contextmanager
def _reported(error: type[LanediffError], what: str, fix: str) -> Iterator[None]:
    try:
        yield
    except LanediffError:
        raise
    except Exception as problem:  # a plug-in can raise anything
        frame = traceback.extract_tb(problem.__traceback__)[-1]
        raise error(f"{what}: {type(problem).__name__}: {problem} (at {frame.filename}:{frame.lineno})", fix) from None


class PluginEngine(Engine):
    runs_own_kernels = False

    def __init__(self, name: str, built_in: Sequence[str]) -> None:
        plugins = installed_plugins()
        if ":" not in name and name not in plugins:
            fix = f"{suggest(name, [*built_in, *plugins])} For your own, write `module:factory`."
            raise Unavailable(f"there is no backend `{name}`", fix)
        if ":" in name:
            sys.path.append(os.getcwd())
        fix = "name it as `module:factory`, without `.py`; docs/own-backend.md says what it needs."
        with _reported(Unavailable, f"the backend `{name}` did not start", fix):
            self.backend: Backend = pkgutil.resolve_name(plugins.get(name, name))()
            self.support, self.description = self.backend.support, dict(self.backend.describe())

    def describe(self) -> Mapping[str, str]:
        return self.description

    def code(self, kernel: Code) -> str:
        assert isinstance(kernel, Kernel)
        with _failing("lower"):
            return self.backend.code(kernel)

    def compile(self, kernels: Sequence[Code]) -> Sequence[Any]:
        with _failing("compile"):
            compiled = self.backend.compile([kernel for kernel in kernels if isinstance(kernel, Kernel)])
            return [item for item, _ in zip(compiled, kernels, strict=True)]

    def device(self, job: Job) -> Device:
        return _PluginDevice(self.backend)


def _failing(action: str) -> Any:
    fix = "correct the backend, or leave what the kernel uses out of its `support`."
    return _reported(Crash, f"the backend failed to {action} the kernel", fix)


class _PluginDevice(HostDevice):
    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def run(self, compiled: Any, kernel: Code, groups: Dim3, args: Sequence[Slot | np.generic]) -> None:
        with _failing("launch"):
            self.backend.launch(compiled, groups, [self._memory(x) if isinstance(x, Slot) else x for x in args])

    def _memory(self, slot: Slot) -> Memory:
        image = self.image[slot.offset - GUARD_BYTES : slot.end + GUARD_BYTES]
        return Memory(image, GUARD_BYTES, slot.buffer.type, len(slot.buffer.data))
