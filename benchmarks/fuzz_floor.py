"""A campaign's rate, and the floor under it: how many of its programs the assembler alone gets through in a second.

For the floor, the programs are drawn and written as PTX beforehand, outside the time, and all cores assemble at once.
The campaign needs a GPU. Its findings and its report, campaign.json, go to the folder.

    python benchmarks/fuzz_floor.py FOLDER [OPTIONS FOR lanediff fuzz]
"""

import json
import multiprocessing
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

from lanediff.backends.cuda.assemblers import Assembler
from lanediff.backends.lowering import Lowerer
from lanediff.backends.registry import descriptor_of
from lanediff.backends.spec import BackendSpec
from lanediff.fuzzing.generators import LANGUAGE_EVERY, PROGRAMS_A_JOB, Generators
from lanediff.fuzzing.shrink import ASSEMBLER_SECONDS
from lanediff.generators.fuzz.language.vocabulary import Vocabulary
from lanediff.generators.fuzz.ptx.palette import Vocabulary as PtxVocabulary
from lanediff.isolation.worker import usable_cores
from lanediff.reference.errors import LanediffError

SEED = 1
ROUNDS = 3  # of the floor, before the campaign and again after it; one alone can be a quarter off
GENERATORS = Generators(Vocabulary(), PtxVocabulary())
ASSEMBLER = Assembler("sm_90", 3, seconds=ASSEMBLER_SECONDS)


def module(job):
    numbers = range(job * PROGRAMS_A_JOB, (job + 1) * PROGRAMS_A_JOB)
    kernels = [GENERATORS.draw(SEED, number).case().subject.kernels[0] for number in numbers]
    [unit] = Lowerer(descriptor_of("ptx-O3"), BackendSpec("ptx-O3"), "sm_90").units(kernels)
    return unit.ptx


def seconds_to_assemble(ptx):
    """None for a module on which the assembler crashes or hangs."""
    ASSEMBLER.assemble(ptx.partition(".address_size 64")[0] + ".address_size 64")  # which starts it
    started = time.perf_counter()
    with suppress(LanediffError):
        ASSEMBLER.assemble(ptx)
        return time.perf_counter() - started


def floor():
    cores = usable_cores()
    with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as pool:
        modules = list(pool.map(module, range(LANGUAGE_EVERY * cores)))
        times = list(filter(None, pool.map(seconds_to_assemble, modules)))
    return cores * PROGRAMS_A_JOB * len(times) / sum(times)


def campaign(folder, *options):
    report = Path(folder, "campaign.json")
    report.parent.mkdir(parents=True)
    command = ["-m", "lanediff", "fuzz", "--seed", str(SEED), "--out", folder, "--json", report, *options]
    subprocess.run([sys.executable, *command], stdout=subprocess.DEVNULL)
    record = json.loads(report.read_text())
    return record["programs"] / record["seconds"]


def main():
    floors = [floor() for _ in range(ROUNDS)]
    rate = campaign(*sys.argv[1:])
    floors += [floor() for _ in range(ROUNDS)]
    spread = f"{min(floors):,.0f} to {max(floors):,.0f}"
    middle = statistics.median(floors)
    print(f"the assembler alone: {middle:,.0f} programs a second on {usable_cores()} cores ({spread})")
    print(f"the campaign: {rate:,.0f} a second, which is {rate / middle:.0%} of that")


if __name__ == "__main__":
    main()
