"""Plug-ins for kernels that store each lane's number in their first buffer. A kernel's name chooses a misbehaviour."""

import os
import signal
import time
from pathlib import Path

import numpy as np

from lanediff import Edge, Op, Support, Type, Unsupported


def raises():
    raise ValueError("no such register")


def declines():
    raise Unsupported("the mock has no such loops", "implement them.")


def hangs_once():
    if not (marker := Path("hung")).exists():
        marker.touch()
        time.sleep(600)


MISBEHAVIOURS = {
    "raises": raises,
    "declines": declines,
    "crashes": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "hangs": lambda: time.sleep(600),
    "hangs_once": hangs_once,
}


def misbehave(kernel, stage):
    if kernel.name.startswith(f"{stage}_"):
        MISBEHAVIOURS[kernel.name.removeprefix(f"{stage}_")]()


def record(file, text):
    with open(file, "a") as log:
        print(os.getpid(), text, file=log)


class Mock:
    support = Support()

    def describe(self):
        return {"compiler": "mockc", "version": "1.5", "arch": "mock_90"}

    def code(self, kernel):
        return f"mock code of {kernel.name}"

    def compile(self, kernels):
        if kernels:
            record("compiled.log", " ".join(kernel.name for kernel in kernels))
        for kernel in kernels:
            misbehave(kernel, "compile")
        return kernels

    def launch(self, kernel, groups, args):
        misbehave(kernel, "launch")
        out = args[0]
        out.elements[:] = np.arange(out.count) + kernel.name.startswith("wrong")
        if kernel.name == "overruns":
            out.image[out.offset + out.elements.nbytes] = 0


class Narrow(Mock):
    support = Support(
        types=frozenset({Type.U32, Type.I32, Type.BOOL}),
        operations=frozenset({Op.ADD, Op.DIV, Op.ATOMIC_ADD}),
        edges=frozenset(Edge) - {Edge.DIVISION_BY_ZERO},
        atomic_types=frozenset({Type.U32}),
        max_workgroup=8,
        max_shared_bytes=16,
    )


def broken():
    raise OSError("the licence server is down")
