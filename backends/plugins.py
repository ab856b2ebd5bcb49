"""Finds plug-in backends, and runs them as engines."""

from __future__ import annotations

import os
import pkgutil
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from importlib.metadata import entry_points

import numpy as np

from lanediff.reference.errors import CompilerCrash, Crash, InputError, LanediffError, Unavailable, suggest
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.launch.code import Code

from .descriptor import Descriptor, Place
from .engine import GUARD_BYTES, Device, Dispatch, Engine, Handle, Needs, SlotPointer
from .host import HostDevice
from .protocol import Backend, Memory
from .registry import ALIASES, listed
from .spec import BackendSpec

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
        name = type(problem).__name__
        raise error(f"{what}: {name}: {problem} (at {frame.filename}:{frame.lineno})", fix, detail=name) from None


def _failing(error: type[Crash], action: str) -> AbstractContextManager[None]:
    fix = "correct the backend, or leave what the kernel uses out of its `support`."
    return _reported(error, f"the backend failed to {action} the kernel", fix)


def _factory_name(name: str) -> str:
    if ":" in name:
        sys.path.append(os.getcwd())
        return name
    plugins = installed_plugins()
    if name not in plugins:
        known = [*ALIASES, *listed(*Place), *plugins]
        fix = f"{suggest(name, known)} For your own, write `module:factory`."
        raise Unavailable(f"there is no backend `{name}`", fix)
    return plugins[name]


class PluginEngine(Engine):
    def __init__(self, descriptor: Descriptor, spec: BackendSpec) -> None:
        if spec.device:
            raise InputError(f"`--device` chooses a CUDA device, which `{spec.name}` does not use", "leave it out.")
        factory = _factory_name(spec.name)
        fix = "name it as `module:factory`, without `.py`; docs/own-backend.md says what it needs."
        with _reported(Unavailable, f"the backend `{spec.name}` did not start", fix):
            self.backend: Backend = pkgutil.resolve_name(factory)()
            self.support = self.backend.support
            self.description = dict(self.backend.describe())

    def describe(self) -> Mapping[str, str]:
        return self.description

    def code(self, kernel: Code) -> str:
        assert isinstance(kernel, Kernel)
        with _failing(CompilerCrash, "lower"):
            return self.backend.code(kernel)

    def compile(self, kernels: Sequence[Code]) -> Sequence[Handle]:
        with _failing(CompilerCrash, "compile"):
            handles = self.backend.compile([kernel for kernel in kernels if isinstance(kernel, Kernel)])
            return [handle for handle, _ in zip(handles, kernels, strict=True)]

    def device(self, needs: Needs) -> Device:
        return _PluginDevice(self.backend)


class _PluginDevice(HostDevice):
    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def run(self, dispatch: Dispatch) -> None:
        args = [self._argument(arg) for arg in dispatch.args]
        with _failing(Crash, "launch"):
            self.backend.launch(dispatch.handle, dispatch.groups, args)

    def _argument(self, arg: SlotPointer | np.generic | bytes) -> Memory | np.generic:
        assert not isinstance(arg, bytes)  # the language has no structs
        if not isinstance(arg, SlotPointer):
            return arg
        slot = arg.slot
        image = self.image[slot.offset - GUARD_BYTES : slot.end + GUARD_BYTES]
        return Memory(image, GUARD_BYTES, slot.buffer.type, len(slot.buffer.data))
