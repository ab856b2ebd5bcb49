"""Answers, for a plan, "is this result allowed?", or refuses the plan as invalid."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from lanediff.reference.errors import InvalidProgram
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import APPROXIMATE, Op
from lanediff.reference.language.support import Edge
from lanediff.reference.launch.plan import Launch, Plan
from lanediff.reference.races import Kind
from lanediff.reference.types import Array

from .checks import Races, Unwritten
from .execute import Execution, Snapshot
from .lanes import Conditions
from .order import Contention, Order, trace_order
from .progress_check import Soloist, run_alone
from .replay import Flushing, ImpossibleLog, Log, Replay, flushing_choices
from .state import Access, Observer
from .taint import DERIVED, Taint


@dataclass
class Prediction:
    expected: Snapshot
    written: dict[str, Array]  # for each blank buffer, the elements that the plan writes
    order: Order = field(default_factory=Order)
    bounds: tuple[Snapshot, Snapshot] | None = None  # the lowest and highest results of approximate functions
    inexact: frozenset[str] = frozenset()  # memory that holds something computed from such a result
    log: Log | None = None
    flushing: Flushing = frozenset()


def predict(plan: Plan) -> Prediction:
    """One legal result with every check on, and how others may differ from it."""
    unwritten, contention = Unwritten(plan), Contention(plan)
    conditions = Conditions(
        [Races(), unwritten, *[contention] * bool(contention.sensitive)],
        contention.atomics,
        track_nans=_reads_float_bits(plan),
    )
    probed: set[int] = set()

    def probe(position: int, group: int) -> None:
        """An endless loop reaches the step limit far sooner in one workgroup than in a whole tile."""
        if not probed:
            probed.add(position)
            run_alone(plan, Soloist(position, group))

    execution = Execution(plan, conditions, probe)
    prediction = Prediction(execution.run(), unwritten.written)
    if execution.unconverged:
        raise execution.unconverged
    prediction.order = trace_order(plan, contention, unwritten.written)
    return _bounded(plan, prediction)


def replay(plan: Plan, log: Log) -> Iterator[Prediction]:
    """The legal results of a run that logged this: one, unless float atomics met subnormals that a device may flush.

    Raises ImpossibleLog if there is none.
    """
    choices: list[Flushing] = [frozenset()]
    errors = []
    for flushing in choices:
        replayer = _replayer(plan, log, flushing)
        try:
            yield _bounded(plan, _replay(plan, log, replayer))
        except ImpossibleLog as error:
            errors.append(error)
        choices += [choice for choice in flushing_choices(replayer.flushable) if choice not in choices]
    if len(errors) == len(choices):
        raise errors[0]


def edges_met(plan: Plan) -> set[Edge]:
    met: set[Edge] = set()
    Execution(plan, Conditions(edges=met)).run()
    return met


def _replayer(plan: Plan, log: Log, flushing: Flushing) -> Replay:
    return Replay(log, max(launch.lanes for launch in plan.launches), flushing)


def _replay(plan: Plan, log: Log, replayer: Replay) -> Prediction:
    unwritten = Unwritten(plan)
    execution = Execution(plan, Conditions([Races(), unwritten, replayer], replayer.atomics))
    try:
        snapshot = execution.run()
    except InvalidProgram as fault:
        # The case is to blame only if the log is one that a correct device could have written.
        unchecked = _replayer(plan, log, replayer.flushing)
        try:
            Execution(plan, Conditions([unchecked], unchecked.atomics)).run()
        except InvalidProgram as again:
            fix = "an atomic returned a value that the program cannot handle: check what it returns under contention."
            raise ImpossibleLog(
                f"with the values that atomics returned, {again.message}", fix, *again.args[2:]
            ) from None
        unchecked.finish()
        raise InvalidProgram(f"in another legal order of atomics: {fault.message}", *fault.args[1:]) from None
    replayer.finish()
    if execution.unconverged:
        raise execution.unconverged
    return Prediction(snapshot, unwritten.written, log=log, flushing=replayer.flushing)


def _rerun(plan: Plan, prediction: Prediction, observers: Sequence[Observer] = (), side: int = 0) -> Snapshot:
    if prediction.log is None:
        return Execution(plan, Conditions(observers, side=side)).run()
    replayer = _replayer(plan, prediction.log, prediction.flushing)
    return Execution(plan, Conditions([*observers, replayer], replayer.atomics, side=side)).run()


def _applied(plan: Plan) -> list[n.Apply]:
    return [node for kernel in plan.kernels_of(n.Kernel) for node in kernel.of_type(n.Apply)]


def _reads_float_bits(plan: Plan) -> bool:
    return any(node.op is Op.BITCAST and node.args[0].type.is_float for node in _applied(plan))


def _bounded(plan: Plan, prediction: Prediction) -> Prediction:
    if not any(node.op in APPROXIMATE for node in _applied(plan)):
        return prediction
    taint = Taint(plan, lambda node, key: isinstance(node, n.Apply) and node.op in APPROXIMATE)
    prediction.inexact = frozenset(key for key, level in taint.memory.items() if level is DERIVED) | taint.steered
    prediction.bounds = _rerun(plan, prediction, side=-1), _rerun(plan, prediction, side=1)
    return prediction


@dataclass
class Writers(Observer):
    """For each element of one buffer, the lane that last wrote it (-1 for none), and where."""

    buffer: str
    lanes: Array
    sites: Array  # indexes `places`
    places: list[tuple[Launch, int]] = field(default_factory=list)

    def access(self, access: Access) -> None:
        if access.memory.key == self.buffer and access.kind in (Kind.WRITE, Kind.UPDATE):
            place = (access.tile.launch, access.node.line)
            if place not in self.places:
                self.places.append(place)
            self.lanes[access.index] = access.lanes + access.tile.first_lane
            self.sites[access.index] = self.places.index(place)


def last_writers(plan: Plan, prediction: Prediction, buffer: str) -> Writers:
    """Found by running again, so that a passing case pays nothing for it."""
    count = len(plan.buffers[buffer].data)
    writers = Writers(buffer, np.full(count, -1, np.int32), np.zeros(count, np.int32))
    _rerun(plan, prediction, [writers])
    return writers
