"""For each named fault, the first finding of a run of all shipped suites on `cpu`, and whether it names the culprit.

A case whose program a fault leaves alone gives the result that it gives with no fault, so it is run only once.

    python benchmarks/diagnosis.py
"""

from lanediff.backends.faults.named import FAULTS
from lanediff.backends.spec import BackendSpec
from lanediff.diagnosis.causes import assign_causes
from lanediff.generators.casefile.selection import select
from lanediff.reference.language.nodes import Kernel
from lanediff.reports.records import Run
from lanediff.session.backends import Request, resolve_backends
from lanediff.session.session import Session
from lanediff.session.suites import suites_folder

# What the title must say, model-labelled from each fault's summary.
CULPRITS = {
    "narrowing-ignored": "casts that narrow",
    "widening-fills-zeros": "casts that widen signed",
    "high-word-lost": "from u64 to f32",
    "remainder-unsigned": "`%` on signed",
    "division-unsigned": "`/` on signed",
    "zero-divisor-is-one": "`/`",
    "self-division-folded": "`/` of a value with itself",
    "shift-not-reduced": "shifts",
    "shifts-merged": "a shift of a shift",
    "cast-not-saturated": "from floats to integers",
    "nan-test-folded": "`!=` of a value with itself",
    "fma-zero-folded": "`fma`",
    "fma-rounded-twice": "`fma`",
    "multiply-add-contracted": "`*` that feeds a `+`",
    "subnormals-flushed": "float arithmetic",
    "round-ties-away": "`round`",
    "min-returns-nan": "`min` on floats",
    "guarded-store-hits-first": "length guard",
    "guarded-store-overruns": "length guard",
    "return-dropped": "`return`",
    "atomic-returns-new": "an atomic returns",
    "atomic-min-wrong-sign": "`atomic_min`",
    "lost-update": "atomics",
    "reduction-only-in-lane-0": "warp reductions",
    "barrier-dropped": "`barrier`",
    "shared-by-global-id": "shared memory",
    "live-store-removed": "stored twice",
    "stale-load-forwarded": "loaded twice",
    "unrolled-value-reused": "nested loops",
    "loop-loses-trip": "nested loops",
}


def main():
    refs, named = tuple(ref for ref in select([], suites_folder()) if not ref.needs()), 0
    kernels = {ref.id: ref.build().subject.kernels_of(Kernel) for ref in refs}
    with Session(resolve_backends(Request(["cpu"]))) as session:
        clean = list(session.judge_all(refs, session.backends.specs))
        features = {event.result.id: event.features for event in clean}
        for name, fault in FAULTS.items():
            reached = tuple(ref for ref in refs if any(map(fault.reaches, kernels[ref.id])))
            judged = [*clean, *session.judge_all(reached, (BackendSpec("cpu", fault=name),))]
            run = Run(list({event.result.id: event.result for event in judged}.values()))
            assign_causes(run.results, features)
            first, *others = run.findings()
            named += (hit := CULPRITS[name] in first[0].failure.cause)
            counts = f"{len(first):4} of {len(first) + sum(map(len, others)):4} failures"
            print(f"{'named ' if hit else 'MISSED'} {name:25} {counts}  {first[0].failure.cause}", flush=True)
    print(f"{named} of {len(FAULTS)} named")


if __name__ == "__main__":
    main()
