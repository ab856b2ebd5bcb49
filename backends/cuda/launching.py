"""Puts a launch, and the tensor maps among its arguments, in the driver's terms."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence

import numpy as np

from lanediff.backends.emit.targets import capability
from lanediff.backends.engine import Dispatch
from lanediff.reference.errors import Unsupported
from lanediff.reference.launch.tensor_map import ELEMENT_SIZES, SWIZZLES, TENSOR_MAP_BYTES, TensorLayout

from .bindings import DriverObject
from .driver import ON_CPU, Driver
from .modules import Entry

PORTABLE_CLUSTER = 8  # workgroups
HOPPER = 90


def launch(driver: Driver, stream: DriverObject, dispatch: Dispatch, args: Sequence[bytes]) -> None:
    entry: Entry = dispatch.handle
    function = entry.module.function(entry.name)
    values = [ctypes.create_string_buffer(value, len(value)) for value in args]
    pointers = np.array([ctypes.addressof(value) for value in values], np.uint64)
    kernel = dispatch.kernel
    attributes = _attributes(driver, function, dispatch)
    if not attributes:
        shape = (*dispatch.groups, *kernel.workgroup, kernel.shared_bytes)
        driver.call("cuLaunchKernel", function, *shape, stream, pointers.ctypes.data, 0)
        return
    config = driver.api.CUlaunchConfig()
    config.gridDimX, config.gridDimY, config.gridDimZ = dispatch.groups
    config.blockDimX, config.blockDimY, config.blockDimZ = kernel.workgroup
    config.sharedMemBytes = kernel.shared_bytes
    config.hStream = stream
    config.attrs = attributes
    config.numAttrs = len(attributes)
    driver.call("cuLaunchKernelEx", config, function, pointers.ctypes.data, 0)


def _attributes(driver: Driver, function: DriverObject, dispatch: Dispatch) -> list[DriverObject]:
    api = driver.api
    attributes = []
    if dispatch.cooperative or dispatch.handle.cooperative:
        cooperative = api.CUlaunchAttribute()
        cooperative.id = api.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_COOPERATIVE
        cooperative.value.cooperative = 1
        attributes.append(cooperative)
    if dispatch.cluster:
        _require_hopper(driver, "clusters")
        if math.prod(dispatch.cluster) > PORTABLE_CLUSTER:
            allowed = api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
            driver.call("cuFuncSetAttribute", function, allowed, 1)
        cluster = api.CUlaunchAttribute()
        cluster.id = api.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
        extents = cluster.value.clusterDim
        extents.x, extents.y, extents.z = dispatch.cluster
        attributes.append(cluster)
    return attributes


def tensor_map_bytes(driver: Driver, address: int, layout: TensorLayout) -> bytes:
    _require_hopper(driver, "tensor maps")
    api = driver.api
    strides = layout.strides or (0,)  # the driver refuses a null array, even where it reads none of it
    encoded = driver.call(
        "cuTensorMapEncodeTiled",
        api.CUtensorMapDataType(list(ELEMENT_SIZES).index(layout.element)),
        len(layout.extents),
        address,
        list(map(api.cuuint64_t, layout.extents)),
        list(map(api.cuuint64_t, strides)),
        list(map(api.cuuint32_t, layout.box)),
        list(map(api.cuuint32_t, layout.steps)),
        api.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        api.CUtensorMapSwizzle(SWIZZLES.index(layout.swizzle)),
        api.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_NONE,
        api.CUtensorMapFloatOOBfill(int(layout.fills_nan)),
    )
    return ctypes.string_at(encoded.getPtr(), TENSOR_MAP_BYTES)


def _require_hopper(driver: Driver, what: str) -> None:
    if capability(driver.arch) < HOPPER:
        raise Unsupported(
            f"{what} need sm_{HOPPER} or later, and the GPU is {driver.arch}", f"use a newer one, {ON_CPU}"
        )
