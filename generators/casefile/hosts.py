"""Functions in a .py file beside a case file: input generators, host models and comparisons."""

from __future__ import annotations

import inspect
import itertools
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from lanediff.reference.errors import InputError, LanediffError, suggest

from .fields import Field, Section
from .imports import neighbourhood
from .tree import Native

HOST_KEYS = ("python", "with")

# Whoever supervises this process is told through this what is running, and where in the user's file it starts.
Watch = Callable[[str, str], AbstractContextManager[object]]
WATCH = ContextVar[Watch]("watch", default=lambda what, where: nullcontext())
_numbers = itertools.count()


class HostFile(NamedTuple):
    path: Path
    shown: str  # as the user would name it


@dataclass(frozen=True)
class Host:
    name: str
    function: Callable[..., object]
    settings: Mapping[str, Native]  # from `with:`
    file: HostFile

    def __call__(self, offered: Mapping[str, object] | None = None) -> object:
        """It gets its settings, and those of `offered` that its signature names."""
        with self._running():
            return self._call(offered or {})

    def verdict(self, offered: Mapping[str, object]) -> object:
        """The same, but a failed assertion is its answer and not an error."""
        with self._running():
            try:
                return self._call(offered)
            except AssertionError as failure:
                assertion = traceback.extract_tb(failure.__traceback__)[-1].line
                return str(failure) or f"`{assertion}` failed"

    def _running(self) -> AbstractContextManager[None]:
        code = getattr(inspect.unwrap(self.function), "__code__", None)
        return _running(self.file, f"`{self.name}`", code.co_firstlineno if code else 1)

    def _call(self, offered: Mapping[str, object]) -> object:
        params = inspect.signature(self.function).parameters
        takes_all = any(param.kind is param.VAR_KEYWORD for param in params.values())
        arguments = {name: value for name, value in offered.items() if takes_all or name in params}
        arguments.update(self.settings)
        return self.function(**arguments)


def read_host(field: Field, other_keys: tuple[str, ...] = ()) -> Host:
    """Reads `file.py:function`, or `{python: file.py:function, with: {...}}`."""
    section = Section(python=field)
    if field.is_mapping:
        section = field.mapping((*HOST_KEYS, *other_keys), required=["python"])
    reference = section["python"]
    file_name, _, name = reference.text().rpartition(":")
    file = _find_file(reference, file_name)
    functions = _own_functions(_load(file))
    if name not in functions:
        raise reference.error(f"{file_name} defines no function `{name}`", suggest(name, functions))
    settings = {key: _without_spellings(item.native()) for key, item in section.mapping("with").items()}
    return Host(name=name, function=functions[name], settings=settings, file=file)


def _find_file(reference: Field, name: str) -> HostFile:
    context = reference.context
    if name.endswith(".py") and "\0" not in name:
        path = (context.folder / name).resolve()
        if path.is_relative_to(context.folder.resolve()) and os.path.isfile(path):
            return HostFile(path, shown=str(Path(context.file).parent / name))
    fix = "write `file.py:function`, for a file in the case file's folder."
    raise reference.error(f"`{reference.text()}` does not name a Python file beside the case", fix)


def _load(file: HostFile) -> ModuleType:
    """It is loaded again once it, or a file that it imported, has changed."""
    folder = neighbourhood(file.path.parent)
    folder.files.forget_if_edited()
    folder.files.note(file.path)
    if file.path not in folder.hosts:
        module = ModuleType(f"lanediff_host_{next(_numbers)}")
        module.__file__ = str(file.path)
        sys.modules[module.__name__] = module
        # It is never optimised, since a `compare` function may reject by `assert`.
        with _running(file, "loading it", first_line=1):
            exec(compile(file.path.read_bytes(), file.path, "exec", optimize=0), module.__dict__)
        folder.hosts[file.path] = module
    return folder.hosts[file.path]


def _own_functions(module: ModuleType) -> dict[str, Callable[..., object]]:
    """Not those that it imports, or a case file could call `os.system` through any file that imports it."""
    return {
        name: value
        for name, value in vars(module).items()
        if callable(value) and getattr(value, "__module__", "") == module.__name__
    }


def _without_spellings(value: Native) -> Native:
    """NumPy treats a subclass of int as int64, where a plain int adapts to the array."""
    match value:
        case dict():
            return {key: _without_spellings(item) for key, item in value.items()}
        case list():
            return [_without_spellings(item) for item in value]
        case bool() | str():
            return value
        case int():
            return int(value)
    return float(value)


@contextmanager
def _running(file: HostFile, what: str, first_line: int) -> Iterator[None]:
    watch = WATCH.get()
    with watch(what, f"{file.shown}:{first_line}"), neighbourhood(file.path.parent).entered(), _blaming(file, what):
        yield


@contextmanager
def _blaming(file: HostFile, what: str) -> Iterator[None]:
    """Reports what the user's code raises at its own line, and keeps what it prints out of lanediff's output."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (LanediffError, KeyboardInterrupt):
        raise
    except BaseException as problem:  # the user's code can raise anything, as `sys.exit` and `pytest.skip` do
        line = getattr(problem, "lineno", 1)  # a SyntaxError has no frame in the file
        for frame in traceback.extract_tb(problem.__traceback__):
            if frame.filename == str(file.path):
                line = frame.lineno
        message = f"{what} raised {type(problem).__name__}: {problem}"
        fix = "correct the function, or what the case passes to it."
        raise InputError(message, fix, f"{file.shown}:{line}") from None
