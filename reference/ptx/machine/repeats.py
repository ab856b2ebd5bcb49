"""Work that every tile of a launch would repeat, and that is done once.

A lane's number in its workgroup is the same array in every tile. So is all that is worked out from it and from scalars:
most addresses in shared memory, the conditions of most branches, and the lanes that take them. Such an object is
steady. A function of steady objects is looked up by their identities, and its answer is steady in turn. Nothing may
change a steady array in place.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar, TypeVarTuple

import numpy as np

Answer = TypeVar("Answer")
Arguments = TypeVarTuple("Arguments")

ROOM = 1 << 26  # in bytes
LEAST_SIZE = 256  # that any answer counts for
SCALARS = (np.integer, np.bool_, int)  # registers hold floats as their bits


class Repeats:
    def __init__(self) -> None:
        self.is_on = False  # it costs more than it saves, unless there are several tiles
        self._steady: dict[int, object] = {}  # by identity, which holding them keeps from being used again
        self._answers: dict[Hashable, Any] = {}
        self._room = ROOM

    def is_steady(self, thing: object) -> bool:
        return id(thing) in self._steady

    def keep(self, thing: object) -> None:
        """Declares it steady, or each part of a tuple."""
        if isinstance(thing, tuple):
            for part in thing:
                self.keep(part)
        elif not self.is_steady(thing):
            self._steady[id(thing)] = thing
            self._room -= max(getattr(thing, "nbytes", 0), LEAST_SIZE)

    def key(self, *inputs: object) -> Hashable | None:
        """None unless each is steady, an integer or None."""
        parts: list[object] = []
        for thing in inputs:
            if thing is None or isinstance(thing, SCALARS):
                parts.append(thing)
            elif id(thing) in self._steady:
                parts.append((id(thing),))
            else:
                return None
        return tuple(parts)

    def recall(self, key: Hashable) -> Any:
        return self._answers.get(key)

    def remember(self, key: Hashable, answer: object) -> None:
        if self._room > 0:
            self._answers[key] = answer
            self._room -= LEAST_SIZE
            self.keep(answer)

    def once(self, function: Callable[[*Arguments], Answer], *arguments: *Arguments) -> Answer:
        """Calls it, unless it was called with these before."""
        if not self.is_on or (key := self.key(*arguments)) is None:
            return function(*arguments)
        answer: Answer | None = self.recall((function, key))
        if answer is None:
            answer = function(*arguments)
            self.remember((function, key), answer)
        return answer
