"""Any identifier is legal in a kernel, so names are made safe before they reach generated code."""

from __future__ import annotations

import re
from collections.abc import Collection


class Names:
    """Hands out distinct ASCII identifiers, each as close as it can be to the one asked for."""

    def __init__(self, reserved: Collection[str] = ()) -> None:
        self._taken = set(reserved)

    def fresh(self, wanted: str) -> str:
        plain = re.sub(r"[^A-Za-z0-9]+", "_", wanted)
        base = name = plain if plain[0].isalpha() else f"x{plain}"
        number = 1
        while name in self._taken:
            number += 1
            name = f"{base.rstrip('_')}_{number}"
        self._taken.add(name)
        return name
