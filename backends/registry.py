"""Finds the descriptor behind a backend's name, and starts its engine."""

from __future__ import annotations

import importlib
import pkgutil
from dataclasses import replace
from functools import cache, lru_cache

from lanediff.reference.launch.code import CodeKind

from . import catalog
from .descriptor import Descriptor, FrontEnd, Place
from .engine import Engine
from .spec import BackendSpec, OwnCompiler, is_plugin_name

ALIASES = ("cuda", "auto")  # names that stand for other backends
# The backends to which the harness gives jobs of its own.
INTERPRETER = "cpu"
NVRTC_ALONE = "nvrtc-cpu"
COMPILER = "compiler"
COMPILER_ALONE = "compiler-cpu"
DRIVER_ALONE = "ptx-jit"
SINGLE_GPU_BACKEND = "ptx-O3"  # where the bugs are, for commands that take one backend


@cache
def built_in() -> dict[str, Descriptor]:
    found: dict[str, Descriptor] = {}
    for module in pkgutil.iter_modules(catalog.__path__, f"{catalog.__name__}."):
        found |= {descriptor.name: descriptor for descriptor in importlib.import_module(module.name).BACKENDS}
    return found


def listed(*places: Place) -> list[str]:
    """The names of the built-in backends that run in these places."""
    return [name for name, backend in built_in().items() if backend.listed and backend.place in places]


def descriptor_of(name: str) -> Descriptor:
    """Any name that is not built in is taken for a plug-in's, which shows when it is started."""
    if name in built_in():
        return built_in()[name]
    return Descriptor(name, Place.PLUGIN, "lanediff.backends.plugins:PluginEngine", frozenset({CodeKind.LANGUAGE}))


def own_compiler_of(spec: BackendSpec) -> OwnCompiler:
    if spec.front_end:
        return spec.front_end
    if spec.compiler and not is_plugin_name(spec.compiler):
        return OwnCompiler.COMMAND
    if spec.nvrtc or spec.nvrtc_flags or descriptor_of(spec.name).front_end is FrontEnd.NVRTC:
        return OwnCompiler.NVRTC
    return OwnCompiler.NVCC


def with_own_compiler(spec: BackendSpec, compiler: OwnCompiler) -> BackendSpec:
    """It is stated only where it is not implied, so that commands stay short and equal settings stay equal."""
    implied = replace(spec, front_end=None)
    return implied if own_compiler_of(implied) is compiler else replace(spec, front_end=compiler)


def simpler_twins(backend: Descriptor) -> list[Descriptor]:
    """Its twin, that one's twin and so on, the simplest first."""
    if not backend.twin:
        return []
    twin = descriptor_of(backend.twin)
    return [*simpler_twins(twin), twin]


@lru_cache(maxsize=32)
def engine_for(spec: BackendSpec) -> Engine:
    return descriptor_of(spec.name).start(spec)
