"""Own kernels take the same path as the language's: one compilation for a batch, and any kind of argument."""

import struct

import numpy as np
import pytest

import lanediff
from lanediff.backends import lowering
from lanediff.backends.execute import Attempt
from lanediff.backends.registry import engine_for
from lanediff.backends.spec import BackendSpec
from lanediff.isolation.runner import shared_runner
from lanediff.reference.launch.code import OwnKernel, Param, Role
from lanediff.reference.launch.plan import Buffer, Launch, Plan, Pointer
from lanediff.reference.source import Source
from lanediff.reference.types import Type

BACKENDS = ["cpu", *(pytest.param(name, marks=pytest.mark.gpu) for name in ("ptx-jit", "ptx-O3"))]
COUNTERS = """
    __device__ int calls = 5;
    template <int STEP> __global__ void count(int* y) { *y = calls += STEP; }
"""
COUNTER_CASES = """
    matrix:
      step: [1, 2, 3]
    cuda: {file: counters.cu, entry: "count<{{ step }}>", workgroup: 1}
    lanes: 1
    args: {y: {type: i32, count: 1}}
    expect: {y: ["{{ 5 + step }}"]}
"""
# It stores the two halves of its second parameter, the upper one first.
SWAP = """
.version 8.0
.target sm_75
.address_size 64
.visible .entry swap(.param .u64 to, .param .align 4 .b8 pair[8]) {
    .reg .b32 first, second;
    .reg .b64 at;
    ld.param.u64 at, [to];
    ld.param.u32 first, [pair];
    ld.param.u32 second, [pair+4];
    st.global.u32 [at], second;
    st.global.u32 [at+4], first;
    ret;
}
"""


@pytest.fixture
def counters(write):
    write(COUNTERS, "counters.cu")
    return write(COUNTER_CASES)


@pytest.mark.toolchain
def test_the_kernels_of_one_file_are_compiled_together(counters, monkeypatch):
    compilations = []
    compile_program = lowering.compile_cuda

    def counting(*args, **options):
        compilations.append(args)
        return compile_program(*args, **options)

    monkeypatch.setattr(lowering, "compile_cuda", counting)
    kernels = [lanediff.load_case(counters, f"case[step={step}]").subject.kernels[0] for step in (1, 2, 3)]
    assert len(set(engine_for(BackendSpec("cpu")).compile(kernels))) == 3
    assert len(compilations) == 1


@pytest.mark.full
@pytest.mark.toolchain
@pytest.mark.parametrize("backend", [*BACKENDS, pytest.param("nvrtc", marks=pytest.mark.gpu)])
def test_each_case_and_each_repeat_gets_fresh_device_variables(counters, backend):
    run = lanediff.run(counters, backend=backend, repeat=2, jobs=1)
    assert [result.status for result in run.results] == ["pass"] * 3


def swap_into(offset, backend):
    params = (Param("to", Type.U32, Role.INOUT), Param("pair", Type.U64, Role.SCALAR))
    kernel = OwnKernel("swap", (1, 1, 1), params, Source(SWAP, "swap.ptx"), "swap.ptx")
    launch = Launch(kernel, (1, 1, 1), {"to": Pointer("cells", offset), "pair": struct.pack("<II", 7, 8)})
    plan = Plan({"cells": Buffer(Type.U32, np.zeros(4, np.uint32))}, (launch,))
    [observation] = shared_runner().run(BackendSpec(backend), [Attempt(plan)], timeout=60)
    return observation


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("offset", "wanted"), [(0, [8, 7, 0, 0]), (4, [0, 8, 7, 0]), (8, [0, 0, 8, 7])])
def test_arguments_may_be_bytes_and_pointers_into_a_buffer(backend, offset, wanted):
    observation = swap_into(offset, backend)
    assert observation.changed["cells"].tolist() == wanted
    assert (observation.hazards, observation.overruns) == ([], [])


def test_a_pointer_into_a_buffer_keeps_that_buffers_bounds():
    [hazard] = swap_into(12, "cpu").hazards
    assert "out of bounds" in hazard.message
    assert "cells[4]" in hazard.message
