"""The commands in a failure. Each runs as it stands, on the same case with the same settings."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from lanediff.backends.registry import own_compiler_of
from lanediff.backends.spec import BackendSpec, OwnCompiler
from lanediff.isolation.runner import DEFAULT_TIMEOUT
from lanediff.reports.records import Failure

# Whatever raises an error knows neither the case nor the options, so its fix names a command in one of these ways.
_SHOW = re.compile(r"`lanediff show ID(?P<options>[^`]*)`")
_REDUCE = re.compile(r"`lanediff reduce`")
_FILLED = re.compile(r"`lanediff [^`]*`")
_CLAUSE = r"[.;:] [^.;:`]*{}[^.]*"


def command_for(selector: Sequence[str], spec: BackendSpec, settings: Sequence[str] = ()) -> str:
    return _command("run", selector, [*spec.options(), *settings]) if selector else ""


def _command(name: str, selector: Sequence[str], options: Sequence[str]) -> str:
    if any(word.startswith("-") for word in selector):
        return shlex.join(["lanediff", name, *options, "--", *selector])
    return shlex.join(["lanediff", name, *selector, *options])


def without_commands(fix: str) -> str:
    """For a kernel that no case file names."""
    return _without(_SHOW, _without(_REDUCE, fix))


def without_files(fix: str) -> str:
    """The same, once the commands have been filled in."""
    return _without(_FILLED, fix)


def _without(command: re.Pattern[str], fix: str) -> str:
    return re.sub(_CLAUSE.format(command.pattern), "", fix)


def fill_in_commands(
    failure: Failure, selector: Sequence[str], spec: BackendSpec, is_own: bool, timeout: float = DEFAULT_TIMEOUT
) -> None:
    """Advice to run a command is dropped where none would work: the case has no file, or cannot be reduced."""

    def show(found: re.Match[str]) -> str:
        return f"`{_command('show', selector, _show_options(found['options'].split(), spec, is_own))}`"

    def reduce(_: re.Match[str]) -> str:
        options = replace(spec, front_end=None).options()
        if timeout != DEFAULT_TIMEOUT:
            options += ["--timeout", f"{timeout:g}"]
        return f"`{_command('reduce', selector, options)}`"

    def filled(fix: str) -> str:
        if not selector:
            return without_commands(fix)
        if is_own:
            fix = _without(_REDUCE, fix)
        return _REDUCE.sub(reduce, _SHOW.sub(show, fix))

    failure.fix = filled(failure.fix)
    for hazard in failure.hazards:
        hazard.fix = filled(hazard.fix)


def _show_options(given: list[str], spec: BackendSpec, is_own: bool) -> list[str]:
    """A bare `--ptx` means the PTX that ran, so it gets the options that shaped that."""
    if given != ["--ptx"]:
        return given
    shaping = BackendSpec("", target=spec.target, fault=spec.fault)
    if is_own:
        shaping = replace(spec, name="", ptxas="", ptxas_flags=(), device=0, fault="")
    if is_own and own_compiler_of(spec) is OwnCompiler.NVRTC:  # which the backend's name may have implied
        shaping = replace(shaping, front_end=OwnCompiler.NVRTC)
    return [*given, *shaping.options()]
