"""The reference with every check on, beside the PTX interpreter, Oclgrind with race detection and numba's simulator.

Each figure is the least processor time of several runs, with parsing and compiling left out. Needs Debian's
`oclgrind`, and `pip install pyopencl numba`.

    python benchmarks/interpreters.py [--ours]
"""

import operator
import os
import sys
import time
import warnings

import numpy as np
import workloads

from lanediff.backends.execute import Attempt, execute
from lanediff.backends.registry import engine_for
from lanediff.backends.spec import BackendSpec
from lanediff.reference.interpreter.oracle import predict

SIZES = (512, 65536)
SECONDS_EACH = 1.5
OCLGRIND = {
    "OCL_ICD_VENDORS": "/usr/lib/oclgrind/liboclgrind-rt-icd.so",
    "OCLGRIND_DATA_RACES": "1",
    "OCLGRIND_NUM_THREADS": "1",
}


def reference(name, lanes):
    plan = workloads.plan(name, lanes)
    return lambda: operator.itemgetter("acc", "out")(predict(plan).expected.buffers)


def ptx_interpreter(name, lanes):
    plan, engine = workloads.plan(name, lanes), engine_for(BackendSpec("cpu"))
    compiled = {id(plan.kernels[0]): engine.compile(plan.kernels)[0]}

    def run():
        [outcome] = execute(engine, [Attempt(plan)], compiled, 600, pooling=False)
        return [outcome.changed.get(key, plan.buffers[key].data) for key in ("acc", "out")]

    return run


def oclgrind(name, lanes):
    os.environ.update(OCLGRIND, PYOPENCL_NO_CACHE="1")
    import pyopencl as cl

    [platform] = [each for each in cl.get_platforms() if "Oclgrind" in each.name]
    queue = cl.CommandQueue(context := cl.Context(platform.get_devices()))
    source = (
        f"kernel void run(global uint* acc, global const uint* values, global uint* out) {{ {workloads.OPENCL[name]} }}"
    )
    kernel, inputs = cl.Program(context, source).build().run, workloads.arrays(name, lanes)

    def run():
        buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in inputs]
        kernel(queue, (lanes,), (workloads.GROUP,), *buffers)
        results = [np.empty_like(array) for array in inputs[::2]]
        for result, buffer in zip(results, buffers[::2], strict=True):
            cl.enqueue_copy(queue, result, buffer)
        return results

    return run


def numba(name, lanes):
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    from numba import cuda

    workloads.cuda = cuda
    kernel, inputs = cuda.jit(workloads.NUMBA[name]), workloads.arrays(name, lanes)

    def run():
        acc, values, out = (array.copy() for array in inputs)
        kernel[lanes // workloads.GROUP, workloads.GROUP](acc, values, out)
        return acc, out

    return run


def measure(run):
    """Milliseconds, and the result."""
    times = []
    while sum(times) < SECONDS_EACH:
        started = time.process_time()
        result = run()
        times.append(time.process_time() - started)
    return min(times) * 1000, result


def main():
    warnings.simplefilter("ignore")
    rivals = [ptx_interpreter] + [oclgrind, numba] * ("--ours" not in sys.argv)
    print(f"{'ms':8}{'lanes':>7}{'reference':>11}" + "".join(f"{rival.__name__:>24}" for rival in rivals))
    for name in workloads.LANEDIFF:
        for lanes in SIZES:
            ours, expected = measure(reference(name, lanes))
            row = f"{name:8}{lanes:7}{ours:11.2f}"
            for rival in rivals:
                theirs, result = measure(rival(name, lanes))
                at = name != "buckets"  # whose old values depend on the order
                assert np.array_equal(result[at], expected[at]), f"{rival.__name__} computes something else"
                row += f"{f'{theirs:,.2f} ({theirs / ours:,.1f}x)':>24}"
            print(row, flush=True)


if __name__ == "__main__":
    main()
