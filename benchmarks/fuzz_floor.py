"""The floor under a campaign: how many of its programs the assembler alone gets through in a second, on every core.

The programs are drawn and written as PTX beforehand, outside the time. Compare it with the rate that
`lanediff fuzz --seed SEED` prints on the same machine. Needs no GPU.

    python benchmarks/fuzz_floor.py [SEED] [JOBS]
"""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

from lanediff.backends.cuda.assemblers import Assembler
from lanediff.backends.lowering import Lowerer
from lanediff.backends.registry import descriptor_of
from lanediff.backends.spec import BackendSpec
from lanediff.fuzzing.generators import PROGRAMS_A_JOB, Generators
from lanediff.fuzzing.shrink import ASSEMBLER_SECONDS
from lanediff.generators.fuzz.language.vocabulary import Vocabulary
from lanediff.generators.fuzz.ptx.palette import Vocabulary as PtxVocabulary
from lanediff.isolation.worker import usable_cores
from lanediff.reference.errors import LanediffError

GENERATORS = Generators(Vocabulary(), PtxVocabulary())
ASSEMBLER = Assembler("sm_90", 3, seconds=ASSEMBLER_SECONDS)


def module(seed, job):
    numbers = range(job * PROGRAMS_A_JOB, (job + 1) * PROGRAMS_A_JOB)
    kernels = [GENERATORS.draw(seed, number).case().subject.kernels[0] for number in numbers]
    [unit] = Lowerer(descriptor_of("ptx-O3"), BackendSpec("ptx-O3"), "sm_90").units(kernels)
    return unit.ptx


def seconds_to_assemble(ptx):
    """None for a module on which the assembler crashes or hangs."""
    ASSEMBLER.assemble(ptx.partition(".address_size 64")[0] + ".address_size 64")  # which starts it
    started = time.perf_counter()
    with suppress(LanediffError):
        ASSEMBLER.assemble(ptx)
        return time.perf_counter() - started


def main():
    seed = int(sys.argv[1]) if sys.argv[1:] else 1
    jobs = int(sys.argv[2]) if sys.argv[2:] else 256
    cores = usable_cores()
    with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as pool:
        modules = list(pool.map(module, [seed] * jobs, range(jobs)))
        times = list(filter(None, pool.map(seconds_to_assemble, modules)))
    each = sum(times) / len(times) / PROGRAMS_A_JOB
    print(
        f"{len(times)} of {jobs} modules: {1000 * each:.1f} ms a program, {cores / each:,.0f} a second on {cores} cores"
    )


if __name__ == "__main__":
    main()
