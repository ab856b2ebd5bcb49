"""Programs checked a second: a campaign on ptx-O3, and plain -O0-against-O3 testing of the same programs.

The plain tester has no reference and no supervision. On every core it generates a module of programs, assembles it
twice, runs both cubins and compares the bytes. Needs a GPU.

    python benchmarks/fuzz_throughput.py [PROGRAMS]
"""

import itertools
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

from lanediff.backends.emit.ptx import emit_ptx
from lanediff.backends.execute import Attempt, execute
from lanediff.backends.registry import engine_for
from lanediff.backends.spec import BackendSpec
from lanediff.fuzzing.campaign import Fuzzing, Limits
from lanediff.fuzzing.generators import PROGRAMS_A_JOB, Generators
from lanediff.fuzzing.jobs import Recipe
from lanediff.generators.fuzz.choices import Seeded
from lanediff.generators.fuzz.language.generate import generate
from lanediff.generators.fuzz.language.vocabulary import Vocabulary
from lanediff.isolation.worker import usable_cores
from lanediff.session.backends import Request, resolve_backends
from lanediff.session.session import Session

SEED = 1
LEFT_OUT = "floats u8 i8 u16 i16 u64 i64 warps atomics approximate shared memory helpers grids while"
INTEGERS = Vocabulary(statements=12).without(LEFT_OUT.split())


def programs_from(first):
    return [generate(Seeded(SEED, number), INTEGERS) for number in range(first, first + PROGRAMS_A_JOB)]


def plain_module(first):
    plans = [program.plan for program in programs_from(first)]
    kernels, results = [plan.kernels[0] for plan in plans], []
    [unit] = engine_for(BackendSpec("ptx-O3")).lowerer.units(kernels)
    for name in ("ptx-O0", "ptx-O3"):
        engine = engine_for(BackendSpec(name))
        compiled = dict(zip(map(id, kernels), engine.load([unit], kernels), strict=True))
        outcomes = execute(engine, [Attempt(plan) for plan in plans], compiled, 60, pooling=True)
        results.append([[data.tobytes() for data in outcome.changed.values()] for outcome in outcomes])
    return sum(slow != fast for slow, fast in zip(*results, strict=True))


def plain(count, warm_up):
    with ProcessPoolExecutor(usable_cores(), multiprocessing.get_context("spawn")) as pool:
        list(pool.map(plain_module, range(0, warm_up, PROGRAMS_A_JOB)))
        started = time.perf_counter()
        wrong = sum(pool.map(plain_module, range(0, count, PROGRAMS_A_JOB)))
        return count / (time.perf_counter() - started), wrong


def campaign(count, warm_up):
    with Session(resolve_backends(Request(["ptx-O3"]))) as session, tempfile.TemporaryDirectory() as folder:
        for programs in (warm_up, count):
            started = time.perf_counter()
            fuzzing = Fuzzing(
                session, Recipe(SEED, Generators(INTEGERS), folder), Limits(programs=programs, reduce=False)
            )
            for _ in fuzzing:
                pass
        record = fuzzing.finish()
        return record.programs / (time.perf_counter() - started), len(record.findings)


def main():
    count = int(sys.argv[1]) if sys.argv[1:] else 16384
    sample = list(itertools.chain(*map(programs_from, range(0, 512, PROGRAMS_A_JOB))))
    lines = [line for x in sample for line in emit_ptx({"k": x.kernel}).splitlines()]
    instructions = sum(line.endswith(";") and not line.strip().startswith(".") for line in lines) / len(sample)
    print(f"{count:,} programs of {instructions:.0f} PTX instructions on average, 128 lanes, {usable_cores()} cores")
    rates = {}
    for name, tester in (("-O0 against -O3", plain), ("lanediff", campaign)):
        rates[name], wrong = tester(count, 2 * usable_cores() * PROGRAMS_A_JOB)
        print(f"{name:16} {rates[name]:7,.0f} a second, {wrong} wrong")
    print(f"ratio {rates['lanediff'] / rates['-O0 against -O3']:.2f}")


if __name__ == "__main__":
    main()
