"""The race detector against a brute-force model, on random hand-overs of data from lane to lane."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_model import GROUP, Event, races

from lanediff.reference.launch.code import OwnKernel
from lanediff.reference.ptx.interpreter import Interpreter, load
from lanediff.reference.ptx.machine import cohorts
from lanediff.reference.ptx.machine.tile import Shape
from lanediff.reference.ptx.syntax.parser import parse_ptx
from lanediff.reference.source import Source

LANES = (0, 1, 2, 32, GROUP, GROUP + 1, GROUP + 32)
DATA = (0, 1)
FLAGS = (2, 3)
HEAD = """.version 8.6
.target sm_90
.address_size 64
.visible .entry k(.param .u64 words) { .reg .pred p, q; .reg .b32 lane, group, v, w; .reg .b64 base;
ld.param.u64 base, [words]; mov.u32 lane, %tid.x; mov.u32 group, %ctaid.x; mad.lo.u32 lane, group, 64, lane;"""
FIRST_LINE = HEAD.count("\n") + 2

lanes = st.sampled_from(LANES)
scopes = st.sampled_from(["gpu", "gpu", "gpu", "cta"])


def plain(who, places=DATA):
    kinds = st.sampled_from(["ld", "st"])
    return st.tuples(st.just(who), kinds, st.just("weak"), st.just(""), st.sampled_from(places))


def strong(lane, kinds, orders, flag):
    return st.tuples(st.just((lane,)), st.sampled_from(kinds), st.sampled_from(orders), scopes, st.just(flag))


def fence(lane):
    orders = st.sampled_from(["acq_rel", "acq_rel", "acq_rel", "acquire", "release"])
    return st.tuples(st.just((lane,)), st.just("fence"), orders, scopes, st.none())


@st.composite
def through_a_flag(draw, giver, taker):
    flag = draw(st.sampled_from(FLAGS))
    if draw(st.booleans()):
        steps = [draw(fence(giver)), draw(strong(giver, ["st", "atom"], ["relaxed"], flag))]
    else:
        steps = [draw(strong(giver, ["st", "atom"], ["release"], flag))]
    for _ in range(draw(st.integers(0, 3)) // 2):
        steps.append(draw(strong(draw(lanes), ["atom", "atom", "st"], ["relaxed"], flag)))
    if draw(st.booleans()):
        return [*steps, draw(strong(taker, ["ld", "atom"], ["relaxed"], flag)), draw(fence(taker))]
    return [*steps, draw(strong(taker, ["ld", "atom"], ["acquire"], flag))]


@st.composite
def handover(draw, giver, taker):
    ways = [through_a_flag(giver, taker)]
    if giver // GROUP == taker // GROUP:
        ways.append(st.just([((), "barrier", "", "", None)]))
    if giver // 32 == taker // 32:
        others = draw(st.sets(st.sampled_from([x for x in LANES if x // 32 == giver // 32])))
        ways.append(st.just([(tuple(sorted({giver, taker, *others})), "meet", "", "", None)]))
    return draw(st.one_of(ways))


@st.composite
def programs(draw):
    """Each step is its lanes, its kind, its order, its scope and its place."""
    owner = draw(lanes)
    steps = [draw(plain((owner,)))]
    for taker in draw(st.lists(lanes, min_size=1, max_size=5)):
        steps += draw(handover(owner, taker))
        steps += draw(st.lists(plain((taker,), DATA * 3 + FLAGS), max_size=2))
        owner = taker
    for _ in range(draw(st.integers(0, 3)) // 2):
        crowd = tuple(sorted(draw(st.sets(lanes, min_size=1, max_size=3))))
        steps.insert(draw(st.integers(0, len(steps))), draw(plain(crowd)))
    if draw(st.integers(0, 3)) == 3:
        del steps[draw(st.integers(0, len(steps) - 1))]
    return steps


def as_ptx(number, step):
    who, kind, order, scope, place = step
    modifiers = "" if order == "weak" else f".{order}.{scope}"
    mask = sum(1 << lane % 32 for lane in who)
    address = f"[base+{4 * (place or 0)}]"
    acts_on_it = "setp.eq.u32 q, v, 77; @q nanosleep.u32 1;"
    texts = {
        "ld": f"@p ld{modifiers}.global.u32 v, {address}; {acts_on_it}",
        "st": f"mad.lo.u32 w, lane, 100, {1000 + number}; @p st{modifiers}.global.u32 {address}, w;",
        "atom": f"@p atom{modifiers}.global.add.u32 v, {address}, {1 << 20}; {acts_on_it}",
        "fence": f"@p fence{modifiers};",
        "meet": f"@p bar.warp.sync {mask};",
        "barrier": "bar.sync 0;",
    }
    chosen = "".join(f"setp.eq.or.u32 p, lane, {lane}, p; " for lane in who)
    return f"mov.u32 v, 0; setp.ne.u32 p, v, 0; {chosen}{texts[kind]}"


def as_events(line, step):
    who, kind, order, scope, place = step
    if kind == "barrier":
        return [Event(line, first, "meet", party=tuple(range(first, first + GROUP))) for first in (0, GROUP)]
    if kind == "meet":
        return [Event(line, who[0], "meet", party=who)]
    return [Event(line, lane, kind, order, scope, place) for lane in who]


def detected(steps):
    text = "\n".join([HEAD, *(as_ptx(number, step) for number, step in enumerate(steps)), "ret; }"])
    kernel = OwnKernel("k", (GROUP, 1, 1), (), Source(text, "k.ptx"), "k.ptx")
    interpreter = Interpreter()
    words = interpreter.memory.add_buffer("words", np.zeros(16, np.uint8), 4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cohorts, "COHORTS", 1)  # so that the steps run in the order written
        patch.setattr("lanediff.reference.ptx.interpreter.schedules_for", lambda *_: [])
        shape = Shape((2, 1, 1), (GROUP, 1, 1))
        interpreter.launch(load(parse_ptx(text), "k", kernel), shape, [words.address.to_bytes(8, "little")])
    return {frozenset(hazard.lines) for hazard in interpreter.hazards}


def agrees(steps):
    """Gives whether there is a race."""
    real = races([event for number, step in enumerate(steps) for event in as_events(FIRST_LINE + number, step)])
    found = detected(steps)
    assert found <= real
    assert bool(found) == bool(real)
    return bool(real)


@pytest.mark.parametrize("count", [200, pytest.param(3000, marks=pytest.mark.full)])
def test_the_detector_reports_a_race_exactly_when_the_model_has_one(count):
    verdicts = []

    @settings(max_examples=count)
    @given(programs())
    def check(steps):
        verdicts.append(agrees(steps))

    check()
    assert 0.15 < np.mean(verdicts) < 0.85
