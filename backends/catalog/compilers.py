"""The backends that test the compiler which `--compiler` names. Without one they cannot start, so none is listed."""

from functools import partial

from lanediff.backends.descriptor import Assembly, Descriptor, FrontEnd, Place

from . import cuda, interpreters

_compiled = partial(Descriptor, front_end=FrontEnd.CHOSEN, listed=False)
_on_gpu = partial(_compiled, place=Place.GPU, engine=cuda.ENGINE, assembly=Assembly.PTXAS)

BACKENDS = [
    _on_gpu("compiler", twin="compiler-O0", stage="optimiser"),
    _on_gpu("compiler-O0", level=0, twin="compiler-cpu", stage="assembler or hardware"),
    _compiled("compiler-cpu", Place.INTERPRETER, interpreters.ENGINE, twin="cpu", stage="compiler"),
]
