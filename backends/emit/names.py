"""Any identifier is legal in a kernel, so names are made safe before they reach generated code."""

from __future__ import annotations

import re
from collections.abc import Collection

_UNSAFE = re.compile(r"[^A-Za-z0-9]+")


class Names:
    """Hands out distinct ASCII identifiers, each as close as it can be to the one asked for."""

    def __init__(self, reserved: Collection[str] = ()) -> None:
        self._taken = set(reserved)

    def fresh(self, wanted: str) -> str:
        plain = _UNSAFE.sub("_", wanted)
        if not plain[0].isalpha():
            plain = f"x{plain}"
        name = plain
        number = 1
        while name in self._taken:
            number += 1
            name = f"{plain.rstrip('_')}_{number}"
        self._taken.add(name)
        return name
