"""Finds plug-in backends, and runs them as engines."""

from __future__ import annotations

import inspect
import os
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from importlib.metadata import entry_points
from typing import Any

from lanediff.reference.errors import CompilerCrash, Crash, InputError, LanediffError, Unavailable, suggest
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.launch.code import Code

from .descriptor import Descriptor, Place
from .engine import Device, Engine, Handle, Needs
from .plugin_claims import checked_support, gist_of, kept_counts
from .plugin_devices import PluginDevice, launch_by_launch
from .protocol import Backend, Reproducing, ResidentBackend
from .registry import ALIASES, COMPILER, COMPILER_ALONE, listed
from .spec import BackendSpec
from .steps import Memory, Step

ENTRY_POINT_GROUP = "lanediff.backends"
SHIPPED = {"webgpu": "lanediff.backends.webgpu.backend:WebGPU"}
PIPE = "pipe:"  # before a command


def installed_plugins() -> dict[str, str]:
    return SHIPPED | {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}


@contextmanager
def reported(error: type[LanediffError], what: str, fix: str) -> Iterator[None]:
    try:
        yield
    except LanediffError:
        raise
    except Exception as problem:  # a plug-in can raise anything
        frame = traceback.extract_tb(problem.__traceback__)[-1]
        name = type(problem).__name__
        message = f"{what}: {name}: {problem} (at {frame.filename}:{frame.lineno})"
        raise error(message, fix, detail=f"{name}: {gist_of(str(problem))}") from None


def _failing(error: type[Crash], action: str) -> AbstractContextManager[None]:
    fix = "correct the backend, or leave what the kernel uses out of its `support`."
    return reported(error, f"the backend failed to {action} the kernel", fix)


def _factory_name(name: str) -> str:
    if ":" in name:
        sys.path.append(os.getcwd())
        return name
    plugins = installed_plugins()
    if name not in plugins:
        known = [*ALIASES, *listed(*Place), COMPILER, COMPILER_ALONE, *plugins]
        fix = f"{suggest(name, known)} For your own, write `module:factory`."
        raise Unavailable(f"there is no backend `{name}`", fix)
    return plugins[name]


def _factory(name: str) -> Callable[..., Backend | ResidentBackend]:
    if name.startswith(PIPE):
        from .pipe.backend import Pipe

        return partial(Pipe, name.removeprefix(PIPE))
    return factory_named(name)


def factory_named(name: str) -> Callable[..., Any]:
    factory: Callable[..., Any] = pkgutil.resolve_name(_factory_name(name))
    return factory


def _started(spec: BackendSpec) -> Backend | ResidentBackend:
    factory = _factory(spec.name)
    if not spec.device:
        return factory()
    if "device" not in inspect.signature(factory).parameters:
        raise InputError(f"`{spec.name}` has no devices for `--device` to choose from", "leave it out.")
    return factory(device=spec.device)


class PluginEngine(Engine):
    def __init__(self, descriptor: Descriptor, spec: BackendSpec) -> None:
        fix = "name it as `module:factory`, without `.py`; docs/own-backend.md says what it needs."
        with reported(Unavailable, f"the backend `{spec.name}` did not start", fix):
            self.backend = _started(spec)
            self.support = checked_support(self.backend.support)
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
        return PluginDevice(self._run)

    def _run(self, memories: Sequence[Memory], steps: Sequence[Step]) -> Mapping[str, int]:
        with _failing(Crash, "launch"):
            if isinstance(self.backend, ResidentBackend):
                return kept_counts(self.backend.run(memories, steps), steps)
            return launch_by_launch(self.backend, memories, steps)

    def reproducer(self, kernel: Code) -> Mapping[str, str]:
        assert isinstance(kernel, Kernel)
        if not isinstance(self.backend, Reproducing):
            return {}
        with _failing(CompilerCrash, "write a reproducer of"):
            return dict(self.backend.reproducer(kernel))
