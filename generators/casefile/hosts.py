"""Functions in a .py file beside a case file: input generators, host models and comparisons."""

from __future__ import annotations

import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from lanediff.reference.errors import InputError, LanediffError, suggest

from .fields import Field

HOST_KEYS = ("python", "with")


@contextmanager
def _blaming(path: Path, shown: str, what: str) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):
            yield
    except LanediffError:
        raise
    except (Exception, SystemExit) as problem:  # the user's code can raise anything
        lines = [frame.lineno for frame in traceback.extract_tb(problem.__traceback__) if frame.filename == str(path)]
        line = lines[-1] if lines else getattr(problem, "lineno", 1)
        message = f"{what} raised {type(problem).__name__}: {problem}"
        raise InputError(message, "correct the function, or what the case passes to it.", f"{shown}:{line}") from None


@cache
def _module(path: Path, shown: str, modified: int) -> ModuleType:
    module = ModuleType(f"lanediff_host_{len(sys.modules)}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    sys.path.insert(0, str(path.parent))  # so that it can import its neighbours, as a script can
    try:
        with _blaming(path, shown, "loading it"):
            exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    finally:
        sys.path.remove(str(path.parent))
    return module


@dataclass(frozen=True)
class Host:
    function: Callable[..., Any]
    settings: Mapping[str, Any]
    name: str
    path: Path
    shown: str
    field: Field

    def __call__(self, offered: Mapping[str, Any] | None = None, verdict: bool = False) -> Any:
        """It gets its `with:` values, and those of `offered` that its signature names.

        With `verdict`, a failed assertion is its answer and not an error.
        """
        with _blaming(self.path, self.shown, f"`{self.name}`"):
            wanted = inspect.signature(self.function).parameters
            takes_all = any(param.kind is param.VAR_KEYWORD for param in wanted.values())
            given = {name: value for name, value in (offered or {}).items() if takes_all or name in wanted}
            try:
                return self.function(**{**given, **self.settings})
            except AssertionError as failure:
                if not verdict:
                    raise
                return str(failure) or f"`{traceback.extract_tb(failure.__traceback__)[-1].line}` failed"


def read_host(field: Field, other_keys: tuple[str, ...] = ()) -> Host:
    """Reads `file.py:function`, or `{python: file.py:function, with: {...}}`."""
    spec = field.mapping((*HOST_KEYS, *other_keys), ["python"]) if field.is_mapping else {"python": field}
    file, _, name = spec["python"].text().rpartition(":")
    path = (field.context.folder / file).resolve() if file.endswith(".py") and "\0" not in file else None
    if not path or not path.is_relative_to(field.context.folder.resolve()) or not os.path.isfile(path):
        fix = "write `file.py:function`, for a file in the case file's folder."
        raise spec["python"].error(f"`{spec['python'].text()}` does not name a Python file beside the case", fix)
    shown = str(Path(field.context.file).parent / file)
    module = _module(path, shown, path.stat().st_mtime_ns)
    # Only its own functions, or a case file could call `os.system` through any file that imports it.
    own = {key: x for key, x in vars(module).items() if callable(x) and getattr(x, "__module__", "") == module.__name__}
    if name not in own:
        raise spec["python"].error(f"{file} defines no function `{name}`", suggest(name, own))
    settings = {key: _plain(item.native()) for key, item in spec["with"].mapping().items()} if "with" in spec else {}
    return Host(own[name], settings, name, path, shown, field)


def _plain(value: Any) -> Any:
    """NumPy treats a subclass of int as int64, where a plain int adapts to the array."""
    if isinstance(value, list | dict):
        return {key: _plain(x) for key, x in value.items()} if isinstance(value, dict) else list(map(_plain, value))
    return value if isinstance(value, bool | str) else int(value) if isinstance(value, int) else float(value)
