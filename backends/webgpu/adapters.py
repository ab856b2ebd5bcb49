"""Loads wgpu, and numbers the adapters that it finds."""

from __future__ import annotations

import os
from functools import cache

from lanediff import Unavailable

# A binary from a disk cache would be the work of whichever compiler was installed then.
NO_CACHES = {"MESA_SHADER_CACHE_DISABLE": "true", "__GL_SHADER_DISK_CACHE": "0"}
os.environ.update(NO_CACHES)
# Mesa would otherwise look for a display, to put its GPU first, and complain where there is none.
os.environ.setdefault("NODEVICE_SELECT", "1")
try:
    import wgpu as wgpu
    from wgpu.backends import wgpu_native
    from wgpu.backends.wgpu_native import extras
except ModuleNotFoundError:
    raise Unavailable("the backend `webgpu` needs wgpu", "install lanediff with its `webgpu` extra.") from None

PREFERENCE = ("DiscreteGPU", "IntegratedGPU", "Unknown", "CPU")


@cache
def adapters() -> list[wgpu.GPUAdapter]:
    """Those of Vulkan, Metal and Direct3D 12, with GPUs first."""
    extras.set_instance_extras(backends=["Primary"])
    found = wgpu.gpu.enumerate_adapters_sync()
    return sorted(found, key=lambda adapter: PREFERENCE.index(adapter.info["adapter_type"]))


def adapter_numbered(number: int) -> wgpu.GPUAdapter:
    found = adapters()
    if not found:
        fix = "install a Vulkan driver and its loader. Debian's `mesa-vulkan-drivers` runs on the CPU."
        raise Unavailable("wgpu finds no adapter", fix)
    if number >= len(found):
        listed = ", ".join(f"{at} for {adapter.info['device']}" for at, adapter in enumerate(found))
        raise Unavailable(f"there is no WebGPU adapter {number}", f"give `--device` {listed}.")
    return found[number]


def description_of(adapter: wgpu.GPUAdapter) -> dict[str, str]:
    info = adapter.info
    return {
        "compiler": "wgpu-native",
        "version": wgpu_native.__version__,
        "device": info["device"],
        "arch": info["backend_type"].lower(),
        "driver": info["description"],
    }
