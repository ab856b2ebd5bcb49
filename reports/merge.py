"""Joins the shards of one run, and refuses any set of files that would pass for more than it is."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from .errors import ReportError
from .records import Run, Toolchain

# Shards may run on different cards, so `device` and `uuid` are free.
_MUST_MATCH = ("compiler", "version", "flags", "arch", "driver")
_MISSING_SHOWN = 12
_SAME_COMMAND = "Run every shard with the same command and case files, changing only `--shard`."


def merge(runs: list[Run]) -> Run:
    _check_shards(runs)
    runs = sorted(runs, key=lambda run: run.shard)
    _check_same_request(runs)
    backends = dict.fromkeys(backend for run in runs for backend in run.toolchains)
    return replace(
        runs[0],
        results=[result for run in runs for result in run.results],
        toolchains={backend: _common_toolchain(backend, runs) for backend in backends},
        complete=all(run.complete for run in runs),
        shard=[1, 1],
        started=min((run.started for run in runs if run.started), default=""),
        seconds=sum(run.seconds for run in runs),
        notes=list(dict.fromkeys(note for run in runs for note in run.notes)),
    )


def _check_shards(runs: list[Run]) -> None:
    if not runs:
        raise ReportError("There are no results to merge.", "Name the files that `lanediff run --json` wrote.")
    for run in runs:
        if len(run.shard) != 2 or not 1 <= run.shard[0] <= run.shard[1]:
            raise ReportError(f"{run.shard} is not a shard.", "Pass the file as `lanediff run --json` wrote it.")
    total, *others = sorted({run.shard[1] for run in runs})
    if others:
        raise ReportError(f"One file is from a run split {total} ways, another {others[0]} ways.", _SAME_COMMAND)
    given = Counter(run.shard[0] for run in runs)
    if repeated := [f"{number}/{total}" for number in sorted(given) if given[number] > 1]:
        raise ReportError(
            f"Repeated shards: {', '.join(repeated)}.",
            "Pass one file for each shard. Two runs of the same cases can be compared, but not merged.",
        )
    if absent := total - len(given):
        missing = (f"{number}/{total}" for number in range(1, total + 1) if number not in given)
        more = f" and {absent - _MISSING_SHOWN:,} more" if absent > _MISSING_SHOWN else ""
        raise ReportError(
            f"Missing shards: {', '.join(islice(missing, _MISSING_SHOWN))}{more}.",
            f"Pass the files of all {total} shards together, and rerun any shard that left none.",
        )


def _check_same_request(runs: list[Run]) -> None:
    # An empty or interrupted shard may not have reached every backend.
    finished = [run for run in runs if run.complete and run.results]
    requests = {
        "selected different cases": [(run, run.selection) for run in runs],
        "injected different faults": [(run, run.fault) for run in runs],
        "used different backends": [(run, _backends(run)) for run in finished],
    }
    for complaint, values in requests.items():
        if difference := _first_difference(values):
            raise ReportError(f"The shards {complaint}: {difference}.", _SAME_COMMAND)


def _backends(run: Run) -> str:
    return _joined(sorted({*run.toolchains, *(result.backend for result in run.results)}))


def _common_toolchain(backend: str, runs: list[Run]) -> Toolchain:
    used = [(run, run.toolchains[backend]) for run in runs if backend in run.toolchains]
    for name in _MUST_MATCH:
        if difference := _first_difference([(run, getattr(toolchain, name)) for run, toolchain in used]):
            raise ReportError(
                f"The shards mix toolchains. The {name} of {backend} differs: {difference}.",
                "Pin the compilers and the driver on every runner, then rerun the shards that differ.",
            )
    return replace(
        used[0][1],
        device=_joined(toolchain.device for _, toolchain in used),
        uuid=_joined(toolchain.uuid for _, toolchain in used),
    )


def _first_difference(values: list[tuple[Run, str]]) -> str:
    for pair in values:
        if pair[1] != values[0][1]:
            return " but ".join(f"shard {run.shard[0]} has {value or 'none'}" for run, value in (values[0], pair))
    return ""


def _joined(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(filter(None, names)))
