"""Notes lanediff's own exceptions and its timeouts in a file, at the moment that they are made. See guard.py."""

import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader

ERRORS = "lanediff.reference.errors"
LOG = "LANEDIFF_TEST_LOG"  # the variable that names the file
WATCHED = {"internal": "InternalError", "timeout": "Timeout"}  # each with its subclasses


def _note_when_made(error_class, name):
    initialise = error_class.__init__

    def noting(error, *args, **options):
        initialise(error, *args, **options)
        with open(os.environ[LOG], "a", encoding="utf-8") as log:
            print(name, ascii(error.message), file=log)

    error_class.__init__ = noting


def _watch(errors):
    for name, class_name in WATCHED.items():
        _note_when_made(getattr(errors, class_name), name)


class _WatchingLoader(SourceFileLoader):
    def exec_module(self, module):
        super().exec_module(module)
        _watch(module)


class _Finder:
    def find_spec(self, name, path, target=None):
        if name != ERRORS:
            return None
        spec = PathFinder.find_spec(name, path)
        spec.loader = _WatchingLoader(name, spec.origin)
        return spec


def watch_this_process():
    """It imports nothing of lanediff's, since some tests count what a process has loaded."""
    if ERRORS in sys.modules:
        _watch(sys.modules[ERRORS])
    else:
        sys.meta_path.insert(0, _Finder())
