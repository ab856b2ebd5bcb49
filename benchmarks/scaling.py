"""Time and peak memory from 1M to 10M lanes, for the reference alone and for a whole case on `cpu`.

Each measurement has a process of its own, so that peaks do not mix.

    python benchmarks/scaling.py
"""

import itertools
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import workloads

from lanediff import assert_conforms
from lanediff.generators.casefile.case import Case

SIZES = (1_024_000, 10_240_000)
BODIES = {
    "hash": None,
    "tree": None,
    "one cell": "\n    atomic_add(acc, 0, values[global_id.x])\n    out[global_id.x] = 1\n",
    "one cell, old value kept": "\n    out[global_id.x] = atomic_add(acc, 0, values[global_id.x])\n",
}


def measure(backend, name, lanes):
    plan, started = workloads.plan(name, lanes, BODIES[name]), time.process_time()
    assert_conforms(Case(name, plan, plan), backend)
    buffers = sum(buffer.data.nbytes for buffer in plan.buffers.values()) / 1e6
    return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6, buffers


def main():
    print(f"{'':36}{'1M lanes':>10}{'10M lanes':>11}{'ratio':>7}{'peak MB':>9}{'6x + 300':>10}")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for backend, name in itertools.product(("reference", "cpu"), BODIES):
            (small, _, _), (large, peak, buffers) = (pool.submit(measure, backend, name, x).result() for x in SIZES)
            times = f"{small:8.2f} s{large:9.2f} s{large / small:7.1f}"
            print(f"{backend:10}{name:26}{times}{peak:9.0f}{6 * buffers + 300:10.0f}", flush=True)


if __name__ == "__main__":
    main()
