"""Reads the `--lanediff-*` options, each of which replaces its ini setting."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pytest

from lanediff.backends.spec import OwnCompiler
from lanediff.isolation.runner import DEFAULT_TIMEOUT
from lanediff.isolation.worker import usable_cores
from lanediff.reference.errors import InputError, suggest
from lanediff.session.backends import Request
from lanediff.session.expectations import load_expectations
from lanediff.session.session import Settings

Number = TypeVar("Number", int, float)


@dataclass(frozen=True)
class Choices:
    request: Request
    settings: Settings
    json: Path | None
    html: Path | None


def option(config: pytest.Config, name: str) -> Any:
    return config.getoption(f"lanediff_{name}") or config.getini(f"lanediff_{name}")


def asked_backends(config: pytest.Config) -> list[str]:
    return list(dict.fromkeys(option(config, "backend") or ["cuda"]))


def _number(config: pytest.Config, name: str, default: Number, low: Number, high: Number) -> Number:
    text = option(config, name) or default
    with suppress(ValueError):
        number = type(default)(text)
        if low <= number <= high:
            return number
    kind = "a whole number" if isinstance(default, int) else "a number"
    raise InputError(f"`--lanediff-{name}` cannot be `{text}`", f"give {kind} from {low:,} to {high:,}.")


def _path(config: pytest.Config, name: str) -> Path | None:
    given: str = option(config, name)
    return config.invocation_params.dir / given if given else None


def _front_end(config: pytest.Config) -> OwnCompiler | None:
    name = option(config, "front_end")
    if name and name not in list(OwnCompiler):
        raise InputError(f"`--lanediff-front-end` cannot be `{name}`", suggest(name, OwnCompiler))
    return OwnCompiler(name) if name else None


def read_choices(config: pytest.Config) -> Choices:
    request = Request(
        backends=asked_backends(config),
        ptxas=option(config, "ptxas"),
        nvrtc=option(config, "nvrtc"),
        ptxas_flags=option(config, "ptxas_flag"),
        nvrtc_flags=option(config, "nvrtc_flag"),
        device=_number(config, "device", 0, 0, 1024),
        fault=option(config, "fault"),
        compilers=option(config, "compiler"),
        front_end=_front_end(config),
        target=option(config, "target"),
    )
    strict = option(config, "strict") or request.alters_toolchains
    settings = Settings(
        repeat=_number(config, "repeat", 1, 1, 1_000_000),
        timeout=_number(config, "timeout", DEFAULT_TIMEOUT, 0.1, 1e6),
        expectations=load_expectations([Path(path) for path in option(config, "expectations")], strict),
        strict=option(config, "strict"),
        jobs=_number(config, "jobs", usable_cores(), 1, 1024),
    )
    return Choices(request, settings, _path(config, "json"), _path(config, "html"))
