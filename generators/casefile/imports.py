"""Gives each folder of host functions its own modules, so that two folders may both have a `helper.py`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType

from .ledger import CachedFiles

NEVER_REPLACED = {*sys.stdlib_module_names, "__main__", "lanediff", "numpy"}


class Neighbourhood:
    """What the files of one folder have imported from it, or from folders that they put on `sys.path`."""

    def __init__(self, folder: Path) -> None:
        self.files = CachedFiles()
        self.files.clearers.append(self._forget)
        self._folder = folder
        self._forget()

    def _forget(self) -> None:
        self.hosts: dict[Path, ModuleType] = {}  # the files that cases name
        self._imported: dict[str, ModuleType] = {}
        self._search_path = [str(self._folder)]  # so that a file can import its neighbours, as a script can

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Its modules are in `sys.modules` only for this long, in the place of any others of their names."""
        displaced = {name: sys.modules.pop(name) for name in self._rivals()}
        outer_modules = set(sys.modules)
        outer_path = list(sys.path)
        outer_setting = sys.dont_write_bytecode
        sys.modules.update(self._imported)
        sys.path[:0] = self._search_path
        sys.dont_write_bytecode = True  # Python would take a .pyc file for current after a quick edit of the same size
        try:
            yield
        finally:
            self._search_path = list(dict.fromkeys([*self._search_path, *(x for x in sys.path if x not in outer_path)]))
            self._take_out(sys.modules.keys() - outer_modules)
            sys.modules.update(displaced)
            sys.path[:] = outer_path
            sys.dont_write_bytecode = outer_setting

    def _rivals(self) -> list[str]:
        """The modules of this process that came from elsewhere, and have the name of one of this folder's."""
        offered = {name.removesuffix(".py") for name in os.listdir(self._folder) if self._is_module(name)}
        names = (offered | self._imported.keys()) & sys.modules.keys()
        tops = {name for name in names - NEVER_REPLACED if name in self._imported or not self._holds(name)}
        return [name for name in sys.modules if _top(name) in tops] if tops else []

    def _is_module(self, name: str) -> bool:
        return name.endswith(".py") or (name in sys.modules and os.path.isfile(self._folder / name / "__init__.py"))

    def _holds(self, name: str) -> bool:
        """Whether a top-level module that is loaded was found in one of this neighbourhood's folders."""
        module = sys.modules.get(name)
        places = list(getattr(module, "__path__", ())) or [getattr(module, "__file__", None)]
        folders = {Path(entry).resolve() for entry in self._search_path}
        return any(Path(place).parent.resolve() in folders for place in places if isinstance(place, str))

    def _take_out(self, new: Iterable[str]) -> None:
        """Installed packages stay, since many cannot be imported twice."""
        names = set(new)
        own = {name for name in names - NEVER_REPLACED if name in self._imported or self._holds(name)}
        for name in names:
            if _top(name) in own:
                module = self._imported[name] = sys.modules.pop(name)
                if file := getattr(module, "__file__", None):
                    self.files.note(Path(file))


def _top(name: str) -> str:
    return name.partition(".")[0]


@cache
def neighbourhood(folder: Path) -> Neighbourhood:
    return Neighbourhood(folder)
