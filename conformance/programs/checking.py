"""Checks one program: builds it, runs it, replays its launches on backends, and gives the results."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from lanediff.backends.descriptor import Place
from lanediff.backends.emit.targets import target_for
from lanediff.backends.registry import INTERPRETER, descriptor_of
from lanediff.diagnosis.commands import without_files
from lanediff.isolation.worker import as_error
from lanediff.reference.errors import InputError, InvalidProgram, LanediffError, Unsupported
from lanediff.reports.records import Result, Run, Toolchain
from lanediff.reports.text import counted
from lanediff.session.backends import ResolvedBackends
from lanediff.session.expectations import apply_expectations, unmatched
from lanediff.session.session import Session, Settings, now
from lanediff.session.suites import select_cases

from . import glue
from .building import build, find_executable, is_source
from .executables import check_executable
from .execution import Execution
from .launching import Stopped
from .record import Record
from .results import ended, results_of
from .saving import LaunchSaver, SavedLaunch

NO_LAUNCH_FIX = "give it the arguments that make it launch one. lanediff's device may lack what it asks for."
STOPPED_FIX = "mend what is reported for that kernel, and run it again."


@dataclass(frozen=True)
class ProgramCheck:
    words: Sequence[str]  # an executable, or sources and flags for nvcc
    args: Sequence[str]
    command: str  # that repeats the check
    backends: ResolvedBackends | None  # for replays
    settings: Settings
    save: Path | None = None
    every_launch: bool = False
    forbids_unwritten_copies: bool = False

    @property
    def sources(self) -> list[str]:
        return list(filter(is_source, self.words))

    @property
    def program(self) -> str:
        return Path((self.sources or self.words)[0]).stem


def check_program(check: ProgramCheck) -> Run:
    """Ctrl-C ends it early, with the results so far."""
    started = time.perf_counter()
    run = Run(toolchains={INTERPRETER: Toolchain(device="PTX interpreter")}, started=now())
    with tempfile.TemporaryDirectory(prefix="lanediff-") as name:
        folder = Path(name)
        executable = _prepared(check, folder, run.toolchains[INTERPRETER])
        saver = None
        if check.save or check.backends:
            cases = check.save or folder / "launches"
            _make_folder(cases)
            saver = LaunchSaver(cases, check.program, check.every_launch)
        record = Record(check.forbids_unwritten_copies)
        _execute(check, Execution(folder, record, check.settings.timeout, saver), executable, record, run)
        compared = 0
        if saver and check.backends and run.complete:
            compared = _replay(check, check.backends, saver.saved, record, run)
    run.notes += [*record.notes.values(), _summary(check, record, saver, compared)]
    run.notes += unmatched(check.settings.expectations, [result.id for result in run.results])
    run.seconds = round(time.perf_counter() - started, 2)
    return run


def _make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as problem:
        raise InputError(f"cannot make the folder {path}: {problem.strerror}", "give `--save` another.") from None


def _prepared(check: ProgramCheck, folder: Path, toolchain: Toolchain) -> Path:
    if not check.sources:
        executable = find_executable(check.words)
        check_executable(executable, check.words[0])
        glue.install(folder)
        return executable
    glue.install(folder)
    executable = folder / "bin" / check.program
    executable.parent.mkdir()
    toolchains = check.backends.toolchains if check.backends else {}
    gpus = [toolchain.arch for spec, toolchain in toolchains.items() if descriptor_of(spec.name).place is Place.GPU]
    compiler = build(check.words, executable, folder, target_for(gpus[0]) if gpus else "")
    toolchain.compiler, _, toolchain.version = compiler.partition(" ")
    check_executable(executable, check.sources[0])
    return executable


def _execute(check: ProgramCheck, execution: Execution, executable: Path, record: Record, run: Run) -> None:
    ending: LanediffError | None = None
    is_said_already = False
    try:
        execution.run([str(executable), *check.args])
        if not record.launches and not record.hazards:
            ending = InvalidProgram("the program launched no kernel, so nothing was checked", NO_LAUNCH_FIX)
    except Stopped as stopped:
        ending = Unsupported(f"the program was stopped, since a launch of `{stopped}` did not end", STOPPED_FIX)
        is_said_already = not check.settings.expectations  # which could turn that kernel's result green
    except KeyboardInterrupt:
        run.complete = False
    except Exception as problem:
        ending = as_error(problem)
    toolchain = run.toolchains[INTERPRETER]
    toolchain.arch = record.architecture
    is_finished = run.complete and not is_said_already
    for result in results_of(record, check.program, None if is_said_already else ending, is_finished):
        if result.failure:
            result.failure.command = check.command
        apply_expectations(result, toolchain, check.settings.expectations)
        run.results += _shown(result)


def _shown(result: Result) -> list[Result]:
    """Hazards that are all expected must not hide that the program could not be checked to its end."""
    if result.besides and result.besides.refused and not result.red:
        return [result.besides]
    return [result]


def _replay(
    check: ProgramCheck, backends: ResolvedBackends, saved: Sequence[SavedLaunch], record: Record, run: Run
) -> int:
    """Gives the number of launches that were compared."""
    run.toolchains = backends.by_label | run.toolchains
    run.notes += backends.notes
    paths = []
    for launch in saved:
        obstacle = "the kernel has hazards" if record.kernels[launch.kernel].hazards else launch.obstacle
        if launch.path and not obstacle:
            paths.append(launch.path)
            continue
        for spec in backends.specs:
            error = Unsupported(obstacle, "test this kernel through a case file, with a `compare` that suits it.")
            run.results.append(replace(ended(launch.id, spec.label, error), required=False))
    if not paths:
        return 0
    with Session(backends, check.settings) as session:
        events = session.run(select_cases(paths))
        with suppress(KeyboardInterrupt):
            for _ in events:
                pass
        replayed = events.finish()
    for result in replayed.results:
        if result.failure and not check.save:
            result.failure.command = check.command
            if "`lanediff " in result.failure.fix:  # its case file is about to be removed
                result.failure.fix = f"{without_files(result.failure.fix)} `--save DIR` keeps the launch as a case."
    run.results += replayed.results
    run.complete = replayed.complete
    return len({result.id for result in replayed.results if result.words_compared})


def _summary(check: ProgramCheck, record: Record, saver: LaunchSaver | None, compared: int) -> str:
    launches = "1 launch" if record.launches == 1 else f"{record.launches:,} launches"
    launched = [kernel for kernel in record.kernels.values() if kernel.launches]
    parts = [f"{launches} of {counted(len(launched), 'kernel')} ran with every check on"]
    if saver and check.save:
        saved = [launch for launch in saver.saved if launch.path]
        parts.append(f"{len(saved):,} saved in {check.save}")
    if check.backends:
        parts.append(f"{compared:,} compared on {', '.join(check.backends.by_label)}")
    return "; ".join(parts)
