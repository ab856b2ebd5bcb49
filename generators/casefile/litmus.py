"""Reads `litmus:`, a few threads whose outcomes on a GPU are held to PTX's memory model."""

from __future__ import annotations

import math

import numpy as np

from lanediff.generators.litmus.kernels import FEWEST_LANES, HISTOGRAM, LANES, plan_for, target_for
from lanediff.generators.litmus.outcomes import Outcomes
from lanediff.generators.litmus.threads import PLACEMENTS, read_threads

from .case import Case, Rule
from .fields import Field

KEYS = ("placement", "threads", "runs")
DEFAULT_RUNS = 1 << 22
MAX_RUNS = 1 << 31  # a bin has 32 bits
ADVICE = (
    "run it with another `--ptxas` and on another `--device`, to tell the assembler from the hardware, "
    "and send NVIDIA the kernel; `lanediff show ID` prints it. A rare outcome may need `--repeat` to show again."
)


def build_litmus_case(case_id: str, document: Field, selector: tuple[str, ...], needs: str) -> Case:
    field = document.mapping(("format", "name", "matrix", "let", "needs", "litmus"))["litmus"]
    section = field.mapping(KEYS, required=("placement", "threads"))
    placement = PLACEMENTS[section["placement"].choice(PLACEMENTS)]
    texts = [thread.text() for thread in section["threads"].items()]
    rounds = math.ceil(section.integer("runs", 1, MAX_RUNS, default=DEFAULT_RUNS) / LANES)
    with section["threads"].blamed():
        outcomes = Outcomes(read_threads(texts, placement))
    target = target_for(outcomes.test)
    if int(needs.removeprefix("sm_").rstrip("a")) < int(target.removeprefix("sm_")):
        raise section["threads"].error(f"these instructions need an {target} GPU", f"add `needs: {target}`.")
    rule = Rule(
        check=lambda offered: outcomes.objection(np.asarray(offered["actual"]), rounds * LANES),
        judge="the PTX memory model",
    )
    return Case(
        id=case_id,
        subject=plan_for(outcomes, LANES, rounds),
        specification=None,
        rules={HISTOGRAM: rule},
        selector=selector,
        where=document.where,
        needs=needs,
        advice=ADVICE,
        rehearsal=plan_for(outcomes, FEWEST_LANES, rounds=1),
        count=lambda buffers: outcomes.counts(buffers[HISTOGRAM]),
    )
