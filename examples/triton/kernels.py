"""Five Triton kernels. test_kernels.py checks them against NumPy, with or without a GPU."""

import triton
import triton.language as tl


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < n
    total = tl.load(x + offsets, mask=inside) + tl.load(y + offsets, mask=inside)
    tl.store(out + offsets, total, mask=inside)


@triton.heuristics({"BLOCK": lambda args: triton.next_power_of_2(args["width"])})
@triton.jit
def softmax(x, out, x_stride, out_stride, width, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    values = tl.load(x + row * x_stride + columns, mask=columns < width, other=-float("inf"))
    powers = tl.exp(values - tl.max(values, 0))
    tl.store(out + row * out_stride + columns, powers / tl.sum(powers, 0), mask=columns < width)


@triton.jit
def layer_norm(x, out, weight, bias, width, epsilon, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    offsets = tl.program_id(0) * width + columns
    values = tl.load(x + offsets, mask=inside, other=0.0).to(tl.float32)
    centred = tl.where(inside, values - tl.sum(values, 0) / width, 0.0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred, 0) / width + epsilon)
    scaled = normal * tl.load(weight + columns, mask=inside) + tl.load(bias + columns, mask=inside)
    tl.store(out + offsets, scaled, mask=inside)


@triton.autotune(
    [
        triton.Config({"ROWS": 32, "COLUMNS": 32, "DEPTH": 32}, num_warps=2, num_stages=2),
        triton.Config({"ROWS": 64, "COLUMNS": 64, "DEPTH": 32}, num_warps=4, num_stages=3),
    ],
    key=["m", "n", "k"],
)
@triton.jit
def matmul(
    a, b, c, m, n, k, b_row_stride, b_column_stride, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr
):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, k, DEPTH):
        across = start + tl.arange(0, DEPTH)[None, :]
        down = start + tl.arange(0, DEPTH)[:, None]
        left = tl.load(a + rows * k + across, mask=(rows < m) & (across < k), other=0.0)
        right = tl.load(b + down * b_row_stride + columns * b_column_stride, mask=(down < k) & (columns < n), other=0.0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total, mask=(rows < m) & (columns < n))


@triton.jit
def attention(q, k, v, out, length, scale, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    """Causal, over arrays of (heads, length, WIDTH), with the softmax kept up to date block by block."""
    head = tl.program_id(1) * length * WIDTH + tl.arange(0, WIDTH)[None, :]
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    queries = tl.load(q + head + rows * WIDTH, mask=rows < length, other=0.0)
    highest = tl.full((BLOCK,), -float("inf"), tl.float32)
    weight = tl.zeros((BLOCK,), tl.float32)
    total = tl.zeros((BLOCK, WIDTH), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * BLOCK, BLOCK):
        others = start + tl.arange(0, BLOCK)
        keys = tl.load(k + head + others[:, None] * WIDTH, mask=others[:, None] < length, other=0.0)
        values = tl.load(v + head + others[:, None] * WIDTH, mask=others[:, None] < length, other=0.0)
        scores = tl.where(others[None, :] <= rows, tl.dot(queries, tl.trans(keys)) * scale, -float("inf"))
        higher = tl.maximum(highest, tl.max(scores, 1))
        powers = tl.exp(scores - higher[:, None])
        decay = tl.exp(highest - higher)
        weight = weight * decay + tl.sum(powers, 1)
        total = tl.dot(powers.to(values.dtype), values, total * decay[:, None])
        highest = higher
    tl.store(out + head + rows * WIDTH, total / weight[:, None], mask=rows < length)
