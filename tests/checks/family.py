"""Many small kernels in one file, so that a table of tests costs one compilation."""

import time
from functools import cached_property

import numpy as np

from lanediff.backends.frontend.compile import compile_cuda
from lanediff.backends.frontend.files import CudaFile
from lanediff.reference.launch.code import OwnKernel
from lanediff.reference.ptx.interpreter import Interpreter, load
from lanediff.reference.ptx.machine.tile import Shape
from lanediff.reference.ptx.syntax.parser import parse_ptx

HEAD = (
    'extern "C" __global__ void {}(int* out) {{'
    " __shared__ alignas(128) int s[256]; int t = threadIdx.x, b = blockIdx.x;"
)
WORDS = 512


class Run:
    def __init__(self, interpreter, out, first_line):
        self.out = out
        self.hazards = interpreter.hazards
        self.printed = interpreter.memory.printed.decode()
        # Counted from the body's first line, as are those that a cure names.
        self.lines = [sorted({line - first_line + 1 for line in hazard.lines}) for hazard in self.hazards]
        self.text = "\n".join(map(str, self.hazards))
        for line in range(first_line, first_line + 20):
            for end in ":., ":
                self.text = self.text.replace(f"k.cu:{line}{end}", f"line {line - first_line + 1}{end}")


class Family:
    """Each body has `out`, which is zeroed, a shared array `s`, its lane `t` and its workgroup `b`."""

    def __init__(self, bodies, prelude=""):
        self.lines = prelude.split("\n")
        self.entries = {}
        for number, (name, body) in enumerate(bodies.items()):
            self.lines.append(HEAD.format(f"k{number}"))
            self.entries[name] = f"k{number}", len(self.lines) + 1
            self.lines += [*body.split("\n"), "}"]

    @cached_property
    def file(self):
        return CudaFile.of_text("\n".join(self.lines), "k.cu")

    @cached_property
    def module(self):
        return parse_ptx(compile_cuda(self.file).ptx)

    def run(self, name, groups=1, lanes=64, blank=False, seconds=30, words=WORDS, **shape):
        entry, first_line = self.entries[name]
        kernel = OwnKernel(entry, (lanes, 1, 1), (), self.file.source, self.file.path)
        interpreter = Interpreter(deadline=time.monotonic() + seconds)
        out = np.zeros(words, np.int32)
        region = interpreter.memory.add_buffer("out", out.view(np.uint8), 4, blank)
        launch = Shape((groups, 1, 1), (lanes, 1, 1), **shape)
        interpreter.launch(load(self.module, entry, kernel), launch, [region.address.to_bytes(8, "little")])
        run = Run(interpreter, out, first_line)
        run.flags = region.flags
        return run
