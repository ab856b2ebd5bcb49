"""Compiles WGSL and runs it through wgpu."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from importlib.resources import files

import numpy as np

from lanediff import Memory, Type, emit_c_family, nodes, steps

from .adapters import adapter_numbered, description_of, wgpu
from .capabilities import FEATURES, SUBGROUPS, WARP_OPERATIONS, support_of
from .dialect import WARP, WgslDialect, is_read_only
from .submission import WORD, Pipeline, Submission, beyond

ENTRY = "main"
# WGSL does not say which lanes make up a subgroup, so each lane reports who is first in its own, and who has its place.
SUBGROUP_PROBE = """
@group(0) @binding(0) var<storage, read_write> seen: array<vec3<u32>>;
@compute @workgroup_size{workgroup}
fn main(@builtin(local_invocation_index) index: u32, @builtin(subgroup_size) size: u32) {{
    seen[index] = vec3(size, subgroupShuffle(index, 0u), subgroupShuffle(index, index % size));
}}
"""


class WebGPU:
    def __init__(self, device: int = 0) -> None:
        self.adapter = adapter_numbered(device)
        features = [name for name in FEATURES if name in self.adapter.features]
        self.device = self.adapter.request_device_sync(required_features=features)
        self.dialect = WgslDialect()
        self._subgroup_sizes: dict[nodes.Dim3, int] = {}
        has_warps = SUBGROUPS in features and self.subgroup_size((4 * WARP, 1, 1)) == WARP
        self.support = support_of(features, self.device.limits, has_warps)

    def describe(self) -> Mapping[str, str]:
        return description_of(self.adapter)

    def code(self, kernel: nodes.Kernel) -> str:
        return emit_c_family(self.dialect, {ENTRY: kernel})

    def compile(self, kernels: Sequence[nodes.Kernel]) -> list[Pipeline]:
        for kernel in kernels:
            self._check_limits(kernel)
        pipelines = {kernel: self._compiled(kernel) for kernel in dict.fromkeys(kernels)}
        return [pipelines[kernel] for kernel in kernels]

    def run(self, memories: Sequence[Memory], all_steps: Sequence[steps.Step]) -> Mapping[str, int]:
        return Submission(self.device, memories).run(all_steps)

    def reproducer(self, kernel: nodes.Kernel) -> Mapping[str, str]:
        device = (files(__package__) / "device.py.txt").read_text()
        return {"kernel.wgsl": self.code(kernel), "device.py": device, "adapter.txt": self.adapter.info["device"]}

    def subgroup_size(self, workgroup: nodes.Dim3) -> int:
        """In a workgroup of this shape. It is 0 unless each subgroup is so many consecutive lanes, in order."""
        if workgroup not in self._subgroup_sizes:
            lanes = np.arange(math.prod(workgroup))
            seen = Memory(np.zeros(4 * WORD * len(lanes), np.uint8), 0, Type.U32, 4 * len(lanes))
            probe = self._pipeline(SUBGROUP_PROBE.format(workgroup=workgroup), read_only=[False], has_scalars=False)
            self.run([seen], [steps.Launch(probe, (1, 1, 1), [seen])])
            sizes, firsts, in_its_place, _ = seen.elements.reshape(-1, 4).T
            size = int(sizes[0])
            is_in_order = (in_its_place == lanes).all() and (firsts == lanes - lanes % size).all()
            self._subgroup_sizes[workgroup] = size if is_in_order else 0
        return self._subgroup_sizes[workgroup]

    def _check_limits(self, kernel: nodes.Kernel) -> None:
        """Those that `Support` has no field for."""
        limits = self.device.limits
        buffers = limits["max-storage-buffers-per-shader-stage"]
        if len(_buffers(kernel)) > buffers:
            raise beyond(f"over {buffers} buffers in a kernel")
        extents = [limits[f"max-compute-workgroup-size-{axis}"] for axis in nodes.AXES]
        if any(extent > most for extent, most in zip(kernel.workgroup, extents, strict=True)):
            raise beyond(f"workgroups that do not fit in {extents}")
        shared_bytes = limits["max-compute-workgroup-storage-size"]
        if sum(array.count * max(array.type.size, WORD) for array in kernel.shared) > shared_bytes:
            raise beyond(f"over {shared_bytes} bytes of shared memory, with a bool as a word")
        uses_warps = any(node.op in WARP_OPERATIONS for node in kernel.of_type(nodes.Apply))
        if uses_warps and self.subgroup_size(kernel.workgroup) != self.dialect.warp:
            raise beyond(f"warp operations in a workgroup of {kernel.workgroup}, whose subgroups are not warps")

    def _compiled(self, kernel: nodes.Kernel) -> Pipeline:
        buffers = _buffers(kernel)
        has_scalars = len(buffers) < len(kernel.params) + len(kernel.measured)
        return self._pipeline(self.code(kernel), list(map(is_read_only, buffers)), has_scalars)

    def _pipeline(self, code: str, read_only: Sequence[bool], has_scalars: bool) -> Pipeline:
        """A layout that wgpu derived would lack the buffers that the code does not use."""
        kinds = ["read-only-storage" if is_input else "storage" for is_input in read_only]
        if has_scalars:
            kinds.append("uniform")
        stage = wgpu.ShaderStage.COMPUTE
        entries = [{"binding": at, "visibility": stage, "buffer": {"type": kind}} for at, kind in enumerate(kinds)]
        layout = self.device.create_bind_group_layout(entries=entries)
        pipeline = self.device.create_compute_pipeline(
            layout=self.device.create_pipeline_layout(bind_group_layouts=[layout]),
            compute={"module": self.device.create_shader_module(code=code), "entry_point": ENTRY},
        )
        return Pipeline(pipeline, layout, read_only)


def _buffers(kernel: nodes.Kernel) -> list[nodes.Param]:
    return [param for param in kernel.params if param.role is not nodes.Role.SCALAR]
