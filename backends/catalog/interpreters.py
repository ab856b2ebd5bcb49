"""The backends that need no GPU."""

from lanediff.backends.descriptor import Descriptor, FrontEnd, Place

ENGINE = "lanediff.backends.cpu:CpuEngine"

BACKENDS = [
    Descriptor("cpu", Place.INTERPRETER, ENGINE, front_end=FrontEnd.EMITTER, stage="emitter"),
    Descriptor("nvrtc-cpu", Place.INTERPRETER, ENGINE, front_end=FrontEnd.NVRTC, twin="cpu", stage="front end"),
    Descriptor("reference", Place.NOWHERE),
]
