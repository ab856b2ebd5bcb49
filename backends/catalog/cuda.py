"""The backends that run on an NVIDIA GPU."""

from functools import partial

from lanediff.backends.descriptor import Assembly, Descriptor, FrontEnd, Place

ENGINE = "lanediff.backends.cuda.engine:CudaEngine"

_on_gpu = partial(Descriptor, place=Place.GPU, engine=ENGINE)
_from_ptx = partial(_on_gpu, front_end=FrontEnd.EMITTER)
_from_cuda = partial(_on_gpu, front_end=FrontEnd.NVRTC, assembly=Assembly.NVRTC)

BACKENDS = [
    _from_ptx("ptx-jit", assembly=Assembly.DRIVER, twin="ptx-O3", stage="driver"),
    _from_ptx("ptx-O0", assembly=Assembly.PTXAS, level=0, twin="cpu", stage="assembler or hardware"),
    _from_ptx("ptx-O3", assembly=Assembly.PTXAS, twin="ptx-O0", stage="optimiser"),
    _from_cuda("nvrtc", twin="nvrtc-O0", stage="optimiser"),
    _from_cuda("nvrtc-O0", level=0, twin="nvrtc-cpu", stage="assembler or hardware", listed=False),
]
