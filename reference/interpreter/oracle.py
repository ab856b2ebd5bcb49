"""Answers, for a plan, "is this result allowed?", or refuses the plan as invalid."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lanediff.reference.errors import InvalidProgram, LanediffError
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import APPROXIMATE, Op
from lanediff.reference.language.support import Edge
from lanediff.reference.launch.authors import Authors, Site
from lanediff.reference.launch.plan import Plan
from lanediff.reference.races import Kind
from lanediff.reference.types import Array

from .approximations import Side
from .checks import DataRace, Races, Unwritten
from .deadline import timed
from .execute import Execution, Snapshot
from .lanes import Conditions
from .order import Contention, Order, trace_order
from .progress_check import Suspect, require_progress
from .replay import Flushing, ImpossibleLog, Log, Replay, flushing_choices
from .state import Access, Observer
from .taint import DERIVED, Sources, trace_taint
from .timeline import moments_of


class Bounds(NamedTuple):
    """The results with every approximate function at each end of its error."""

    lowest: Snapshot
    highest: Snapshot


@dataclass
class Prediction:
    expected: Snapshot
    written: dict[str, Array]  # for each blank buffer, the elements that the plan writes
    order: Order = field(default_factory=Order)
    bounds: Bounds | None = None  # None if the plan has no approximate function
    inexact: frozenset[str] = frozenset()  # memory that holds something computed from such a function's result
    log: Log | None = None  # the one that was replayed, if any
    flushing: Flushing = frozenset()
    is_order_undecided: bool = False  # of the replay


@timed()
def predict(plan: Plan) -> Prediction:
    """One legal result with every check on, and how others may differ from it."""
    unwritten = Unwritten(plan)
    contention = Contention(plan)
    observers = [Races(), unwritten]
    if contention.sensitive:
        observers.append(contention)
    conditions = Conditions(observers, contention.atomics, track_nans=_reads_float_bits(plan))
    has_probed = False

    def probe(position: int, group: int) -> None:
        """An endless loop reaches the step limit far sooner in one workgroup than in a whole tile."""
        nonlocal has_probed
        if not has_probed:
            has_probed = True
            require_progress(plan, Suspect(position, group))

    execution = Execution(plan, conditions, on_long_run=probe)
    try:
        expected = execution.run()
    except DataRace as race:
        race.moments = moments_of(plan, race)
        raise
    if execution.unconverged:
        raise execution.unconverged
    order = trace_order(plan, contention, unwritten.written)
    return _with_bounds(plan, Prediction(expected, unwritten.written, order))


def replay(plan: Plan, log: Log) -> Iterator[Prediction]:
    """The legal results of a run that logged this: one, unless float atomics met subnormals that a device may flush.

    Raises ImpossibleLog if there is none.
    """
    choices: list[Flushing] = [frozenset()]
    errors = []
    for flushing in choices:  # the list grows as runs meet subnormals
        replayer = _replayer(plan, log, flushing)
        try:
            yield _with_bounds(plan, _checked_replay(plan, log, replayer))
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


def _checked_replay(plan: Plan, log: Log, replayer: Replay) -> Prediction:
    unwritten = Unwritten(plan)
    execution = Execution(plan, Conditions([Races(), unwritten, replayer], replayer.atomics))
    try:
        expected = execution.run()
    except InvalidProgram as fault:
        raise _blame(plan, _replayer(plan, log, replayer.flushing), fault) from None
    replayer.finish()
    if execution.unconverged:
        raise execution.unconverged
    prediction = Prediction(expected, unwritten.written, log=log, flushing=replayer.flushing)
    prediction.is_order_undecided = replayer.is_order_undecided
    return prediction


def _blame(plan: Plan, replayer: Replay, fault: InvalidProgram) -> LanediffError:
    """For a replay that was invalid. The case is to blame only if a correct device could have written the log."""
    try:
        Execution(plan, Conditions([replayer], replayer.atomics)).run()  # unchecked, so as to reach the log's end
        replayer.finish()
    except ImpossibleLog as error:
        return error
    except InvalidProgram as error:
        fix = "an atomic returned a value that the program cannot handle: check what it returns under contention."
        return ImpossibleLog(f"with the values that atomics returned, {error.message}", fix, error.where, error.lines)
    return InvalidProgram(f"in another legal order of atomics: {fault.message}", fault.fix, fault.where, fault.lines)


def _rerun(
    plan: Plan, prediction: Prediction, observers: Sequence[Observer] = (), side: Side = Side.NEAREST
) -> Snapshot:
    """With no checks, and with atomics in the order that the prediction had them."""
    if prediction.log is None:
        return Execution(plan, Conditions(observers, side=side)).run()
    replayer = _replayer(plan, prediction.log, prediction.flushing)
    return Execution(plan, Conditions([*observers, replayer], replayer.atomics, side=side)).run()


def _operations(plan: Plan) -> list[n.Apply]:
    return [node for kernel in plan.kernels_of(n.Kernel) for node in kernel.of_type(n.Apply)]


def _reads_float_bits(plan: Plan) -> bool:
    return any(node.op is Op.BITCAST and node.operand_type.is_float for node in _operations(plan))


def _with_bounds(plan: Plan, prediction: Prediction) -> Prediction:
    if not any(node.op in APPROXIMATE for node in _operations(plan)):
        return prediction
    taint = trace_taint(plan, Sources(operations=APPROXIMATE))
    derived = {key for key, level in taint.memory.items() if level is DERIVED}
    prediction.inexact = frozenset(derived | taint.steered)
    prediction.bounds = Bounds(
        lowest=_rerun(plan, prediction, side=Side.LOWEST),
        highest=_rerun(plan, prediction, side=Side.HIGHEST),
    )
    return prediction


class _Writers(Observer):
    def __init__(self, buffer: str, authors: Authors) -> None:
        self._buffer = buffer
        self._authors = authors

    def access(self, access: Access) -> None:
        if access.memory.key != self._buffer or access.kind not in (Kind.WRITE, Kind.UPDATE):
            return
        tile = access.tile
        line = access.node.line
        site = Site(tile.launch.lanes // tile.group_size, tile.group_size, line, tile.kernel.source.where(line))
        self._authors.note(access.index, access.lanes + tile.first_lane, site)


def last_writers(plan: Plan, prediction: Prediction, buffer: str) -> Authors:
    """Found by running again, so that a passing case pays nothing for it."""
    authors = Authors(len(plan.buffers[buffer].data))
    _rerun(plan, prediction, [_Writers(buffer, authors)])
    return authors
