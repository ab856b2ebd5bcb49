"""What the first tile of a launch works out is used again by the others, which must not hide what only they do."""

import numpy as np
import pytest
from family import Family

from lanediff.reference.ptx.machine import grid, repeats

GROUPS = 13
LANES = 64
EXCHANGE = "s[t] = t * b; __syncthreads(); int i = 2 * t - (t & 3); s[64 + t] = t; __syncthreads();"
# The body, and the lines of each hazard. Most go wrong only in workgroup 10.
BODIES = {
    "a tree": (
        "s[t] = t + b; for (int n = 32; n; n /= 2) { __syncthreads(); if (t < n) s[t] += s[t + n]; }"
        "if (!t) out[b] = s[0];",
        [],
    ),
    "swaps that the data decides": (
        f"{EXCHANGE} int low = s[i], high = s[i + 4]; if ((low ^ high) & 8) s[i] = high, s[i + 4] = low;"
        "__syncthreads(); out[64 * b + t] = s[t] + s[t + 64];",
        [],
    ),
    "rows that interleave": ("for (int i = t; i < 256 + out[5000]; i += 64) out[256 * b + i] += i * b;", []),
    "a store that the data allows, past its array": (
        "volatile int* p = s + 200 + t; if (t < 56) *p = t; __syncthreads();\nif (b == 10 && t >= out[0] + 56) *p = 1;",
        [[2]],
    ),
    "a swap with a place that another lane read": (
        f"{EXCHANGE}\nint low = s[t], high = s[t + 1];\nif (b == 10 && high == 70) s[t] = low + 1;"
        "__syncthreads(); out[64 * b + t] = high + s[t];",
        [[2, 3]],
    ),
    "the same lane of another tile": (
        "int* row = out + 64 * (b >= 10 && b < 12 ? b - 2 : b);\nrow[t] = b;",
        [[2]],
    ),
    "rows that overlap late": (
        "int* row = out + 128 * b - (b == 10);\nrow[t] = b;\nrow[t + 64] = b + 100;",
        [[2, 3]],
    ),
    "addresses that differ only in the middle": (
        "int i = b == 10 && t == 30 ? 31 : t;\ns[i] = t; __syncthreads(); out[64 * b + t] = s[0];",
        [[2]],
    ),
}
KERNELS = Family({name: body for name, (body, _) in BODIES.items()})


@pytest.mark.parametrize("room", [repeats.ROOM, 4096])
@pytest.mark.parametrize("name", BODIES)
def test_many_tiles_give_what_one_does(name, room, monkeypatch):
    whole = KERNELS.run(name, GROUPS, LANES, words=6000)
    monkeypatch.setattr(grid, "TILE_LANES", 2 * LANES)
    monkeypatch.setattr(repeats, "ROOM", room)
    tiled = KERNELS.run(name, GROUPS, LANES, words=6000)
    assert tiled.lines == whole.lines == BODIES[name][1]
    if not whole.hazards:
        assert whole.out.any()
        np.testing.assert_array_equal(tiled.out, whole.out)
