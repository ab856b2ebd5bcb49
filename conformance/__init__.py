"""Differential conformance testing for GPU code. Names are imported when first used, so importing this is free."""

from __future__ import annotations

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from lanediff.api import assert_conforms as assert_conforms
    from lanediff.api import assert_equal as assert_equal
    from lanediff.api import cuda_kernel as cuda_kernel
    from lanediff.api import kernel as kernel
    from lanediff.api import load_case as load_case
    from lanediff.api import run as run
    from lanediff.backends import steps as steps
    from lanediff.backends.emit.c_family import emit_c_family as emit_c_family
    from lanediff.backends.emit.cuda import emit_cuda as emit_cuda
    from lanediff.backends.emit.dialect import CArray as CArray
    from lanediff.backends.emit.dialect import CFunction as CFunction
    from lanediff.backends.emit.dialect import CKernel as CKernel
    from lanediff.backends.emit.dialect import CLoop as CLoop
    from lanediff.backends.emit.dialect import Dialect as Dialect
    from lanediff.backends.emit.ptx import emit_ptx as emit_ptx
    from lanediff.backends.frontend.chosen import PtxCompiler as PtxCompiler
    from lanediff.backends.protocol import Backend as Backend
    from lanediff.backends.protocol import ResidentBackend as ResidentBackend
    from lanediff.backends.steps import Memory as Memory
    from lanediff.generators import strategies as strategies
    from lanediff.generators.arrays import Out as Out
    from lanediff.generators.boundaries import boundary_values as boundary_values
    from lanediff.generators.noise import random_values as random_values
    from lanediff.launching.checked import Divergence as Divergence
    from lanediff.launching.cuda import load as load
    from lanediff.launching.cuda import tensor_map as tensor_map
    from lanediff.launching.triton_kernels import triton as triton
    from lanediff.reference.errors import Crash as Crash
    from lanediff.reference.errors import InputError as InputError
    from lanediff.reference.errors import InvalidProgram as InvalidProgram
    from lanediff.reference.errors import LanediffError as LanediffError
    from lanediff.reference.errors import Unavailable as Unavailable
    from lanediff.reference.errors import Unsafe as Unsafe
    from lanediff.reference.errors import Unsupported as Unsupported
    from lanediff.reference.language import nodes as nodes
    from lanediff.reference.language.ops import SIGNATURES as SIGNATURES
    from lanediff.reference.language.ops import Op as Op
    from lanediff.reference.language.support import Accuracy as Accuracy
    from lanediff.reference.language.support import Edge as Edge
    from lanediff.reference.language.support import Liberty as Liberty
    from lanediff.reference.language.support import Support as Support
    from lanediff.reference.types import Type as Type

_EXPORTS = {
    "api": "assert_conforms assert_equal cuda_kernel kernel load_case run",
    "backends": "steps",
    "backends.emit.c_family": "emit_c_family",
    "backends.emit.dialect": "CArray CFunction CKernel CLoop Dialect",
    "backends.emit.cuda": "emit_cuda",
    "backends.emit.ptx": "emit_ptx",
    "backends.frontend.chosen": "PtxCompiler",
    "backends.protocol": "Backend ResidentBackend",
    "backends.steps": "Memory",
    "generators": "strategies",
    "generators.arrays": "Out",
    "generators.boundaries": "boundary_values",
    "generators.noise": "random_values",
    "launching.checked": "Divergence",
    "launching.cuda": "load tensor_map",
    "launching.triton_kernels": "triton",
    "reference.language": "nodes",
    "reference.errors": "Crash InputError InvalidProgram LanediffError Unavailable Unsafe Unsupported",
    "reference.language.ops": "SIGNATURES Op",
    "reference.language.support": "Accuracy Edge Liberty Support",
    "reference.types": "Type",
}
_HOMES = {name: f"{__name__}.{module}" for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = import_module(_HOMES[name])
    if hasattr(home, name):
        return getattr(home, name)
    return import_module(f"{home.__name__}.{name}")  # the name is a module's
