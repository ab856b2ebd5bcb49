"""Long work says how far it has come, to whoever in its process listens. A worker's listener is its parent."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Listener = Callable[[str], None]

_listeners: list[Listener] = []


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def tell_progress(text: str) -> None:
    for listener in _listeners:
        listener(text)
