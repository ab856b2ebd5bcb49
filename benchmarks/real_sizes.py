"""The PTX interpreter with every check on, on kernels at real sizes, beside commit 2836cb4 and Oclgrind.

Each figure is the processor time of one launch, with compiling left out, and each result is checked against NumPy.
`--beside` names the Python of an installation of that commit, which gets the same PTX. Oclgrind needs Debian's
`oclgrind`, and `pip install pyopencl`.

    python benchmarks/real_sizes.py [--beside PYTHON] [--oclgrind] [KERNEL ...]
"""

import argparse
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

HERE = Path(__file__).parent
CLASSIC = HERE / "kernels" / "classic.cu"
HOPPER = HERE.parent / "examples" / "hopper"
OCLGRIND = {
    "OCL_ICD_VENDORS": "/usr/lib/oclgrind/liboclgrind-rt-icd.so",
    "OCLGRIND_DATA_RACES": "1",
    "OCLGRIND_NUM_THREADS": "1",
}


class Work(NamedTuple):
    file: Path
    entry: str
    groups: tuple
    inputs: list
    answer: np.ndarray
    scalars: list
    lanes: int = 256
    shared_bytes: int = 0


def noise(*shape, kind=np.float32):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(kind)


def sgemm(entry, n, groups):
    a = noise(n, n)
    return Work(CLASSIC, entry, (groups,), [a, a.T.copy()], a @ a.T, [n])


def by_rows(entry, model):
    x = noise(1024, 1024)
    return Work(CLASSIC, entry, (1024,), [x], model(x), [1024])


def by_groups(entry, size, model):
    x = (noise(1 << 20) * 1000).astype(np.int32).reshape(-1, size)
    return Work(CLASSIC, entry, (len(x),), [x], model(x, axis=1).astype(np.int32), [0])


def tensor_gemm(n=1024):
    a = noise(n, n, kind=np.float16)
    answer = a.astype(np.float32) @ a.T.astype(np.float32)
    return Work(HOPPER / "gemm_mma.cu", "gemm_mma", (n // 128, n // 128), [a, a.T.copy()], answer, [n, n], 256, 56832)


def attention(heads=8, length=512):
    q, k, v = noise(3, heads, length, 64, kind=np.float16)
    weights = np.exp(q.astype(float) @ k.astype(float).transpose(0, 2, 1) / 8)
    answer = (weights / weights.sum(axis=2, keepdims=True) @ v).astype(np.float16)
    return Work(HOPPER / "attention.cu", "attention", (length // 64, heads), [q, k, v], answer, [length], 128)


WORKS = {
    "naive SGEMM 256³": lambda: sgemm("sgemm_naive", 256, 256),
    "tiled SGEMM 256³": lambda: sgemm("sgemm_tiled", 256, 4),
    "tiled SGEMM 1024³": lambda: sgemm("sgemm_tiled", 1024, 64),
    "softmax 1024²": lambda: by_rows("softmax", lambda x: np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)),
    "layer norm 1024²": lambda: by_rows("layer_norm", lambda x: ((x.T - x.mean(1)) / np.sqrt(x.var(1) + 1e-5)).T),
    "scan of 2²⁰": lambda: by_groups("scan", 256, np.cumsum),
    "sort of 2²⁰": lambda: by_groups("sort", 512, np.sort),
    "tensor-core GEMM 1024³": tensor_gemm,
    "attention 8×512×64": attention,  # noqa: RUF001
}


def _extents(numbers):
    return (*numbers, 1, 1)[:3]


def on_the_interpreter(work, folder):
    from lanediff.reference.ptx.interpreter import Interpreter, load
    from lanediff.reference.ptx.machine.tile import Shape
    from lanediff.reference.ptx.syntax.parser import parse_ptx

    module = parse_ptx((folder / "k.ptx").read_text())
    result = np.zeros_like(work.answer)
    started = time.process_time()
    interpreter = Interpreter()
    add = interpreter.memory.add_buffer
    regions = [add("buffer", x.ravel().view(np.uint8), x.itemsize, x is result) for x in (*work.inputs, result)]
    args = [np.uint64(region.address) for region in regions] + [np.int32(value) for value in work.scalars]
    shape = Shape(_extents(work.groups), (work.lanes, 1, 1), work.shared_bytes)
    interpreter.launch(load(module, work.entry), shape, [arg.tobytes() for arg in args])
    assert not interpreter.hazards
    return time.process_time() - started, result


def on_the_first_release(work, folder):
    from lanediff.reference.ptx import grid, hazards, link, machine, memory, parser

    module = parser.parse_ptx((folder / "k.ptx").read_text())
    result = np.zeros_like(work.answer)
    started = time.process_time()
    args = [memory.Storage("buffer", x.ravel().view(np.uint8), x.itemsize, x is result) for x in (*work.inputs, result)]
    args += [np.int32(value) for value in work.scalars]
    program = link.Program(module, module.functions[work.entry])
    launch = (program, hazards.Reporter(module, None), _extents(work.groups), (work.lanes, 1, 1), args)
    machine.run_grid(grid.Grid(*launch, shared_bytes=0, seed=(0, 0), deadline=np.inf, statics={}))
    return time.process_time() - started, result


def on_oclgrind(work, folder):
    os.environ.update(OCLGRIND, PYOPENCL_NO_CACHE="1")
    import pyopencl as cl

    [platform] = [each for each in cl.get_platforms() if "Oclgrind" in each.name]
    context = cl.Context(platform.get_devices())
    queue = cl.CommandQueue(context)
    kernel = cl.Kernel(cl.Program(context, work.file.read_text()).build(), work.entry)
    result = np.zeros_like(work.answer)
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in (*work.inputs, result)]
    started = time.process_time()
    kernel(queue, (work.groups[0] * work.lanes,), (work.lanes,), *buffers, *map(np.int32, work.scalars))
    cl.enqueue_copy(queue, result, buffers[-1])
    return time.process_time() - started, result


def measure(runner, folder):
    """In a process of its own, so that its memory can be told."""
    work = Work(*pickle.loads((folder / "work").read_bytes()))
    seconds, result = globals()[runner](work, folder)
    np.testing.assert_allclose(result.reshape(work.answer.shape), work.answer, rtol=1e-3, atol=1e-3)
    print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)


def timed(python, runner, folder):
    environment = {
        name: value for name, value in os.environ.items() if python == sys.executable or name != "PYTHONPATH"
    }
    done = subprocess.run(
        [python, __file__, "--measure", runner, folder], env=environment, stdout=subprocess.PIPE, check=True
    )
    seconds, megabytes = done.stdout.split()
    return float(seconds), int(megabytes)


def prepare(work, folder):
    from lanediff.backends.frontend.compile import compile_cuda
    from lanediff.backends.frontend.files import CudaFile

    compiled = compile_cuda(CudaFile.read(work.file), [work.entry])
    (folder / "k.ptx").write_text(compiled.ptx)
    (folder / "work").write_bytes(pickle.dumps(tuple(work._replace(entry=compiled.entries[work.entry]))))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("kernels", nargs="*", help="any part of their names")
    parser.add_argument("--beside")
    parser.add_argument("--oclgrind", action="store_true")
    options = parser.parse_args()
    ratios = []
    for name, make in WORKS.items():
        if options.kernels and not any(part in name for part in options.kernels):
            continue
        with tempfile.TemporaryDirectory() as folder:
            work = make()
            prepare(work, Path(folder))
            seconds, megabytes = timed(sys.executable, "on_the_interpreter", folder)
            row = f"{name:24}{seconds:8.2f} s{megabytes:6} MB"
            if options.beside and work.file == CLASSIC:
                other, _ = timed(options.beside, "on_the_first_release", folder)
                ratios.append(other / seconds)
                row += f"   beside {other:7.2f} s ({ratios[-1]:.1f}x)"
            if options.oclgrind and work.file == CLASSIC and "1024³" not in name:  # that would take it an hour
                other, _ = timed(sys.executable, "on_oclgrind", folder)
                row += f"   Oclgrind {other:7.1f} s"
            print(row, flush=True)
    if ratios:
        print(f"geometric mean {np.exp(np.log(ratios).mean()):.1f}x")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(sys.argv[2], Path(sys.argv[3]))
    else:
        main()
