"""What each kernel should compute, in NumPy. A model names the arguments it needs and returns the buffers it knows."""

import math

import numpy as np


def blocks(values, size, padding=0):
    return np.pad(values, (0, -len(values) % size), constant_values=padding).reshape(-1, size)


def total(values):
    return {"total": [values.sum(dtype=np.int64)]}


def block_sums(values, size):
    return {"sums": blocks(values, size).sum(axis=1, dtype=np.float64)}


def warp_maxima(values):
    return {"largest": blocks(values, 32, -(2**31)).max(axis=1)}


def last_block(values):
    return {"partial": blocks(values, 64).sum(axis=1), "total": [values.sum()]}


def dots(a, b):
    return {"dots": blocks(a * b, 128).sum(axis=1)}


def scan(values, inclusive):
    prefix = blocks(values, 256).cumsum(axis=1, dtype=values.dtype).ravel()[: len(values)]
    return {"prefix": prefix if inclusive else prefix - values}


def histogram(bytes):
    return {"counts": np.bincount(bytes, minlength=256)}


def count_keys(keys, counts):
    return {"counts": np.bincount(keys, minlength=len(counts))}


def transpose(matrix, width):
    return {"flipped": matrix.reshape(-1, width).T}


def matmul(a, b, k):
    return {"c": a.reshape(-1, k).astype(np.float64) @ b.reshape(k, -1)}


def stencil(now, width):
    grid = np.pad(now.reshape(-1, width), 1, mode="edge")
    around = grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]
    return {"next": 0.6 * grid[1:-1, 1:-1] + 0.1 * around}


def convolve(samples):
    sums = np.convolve(samples.astype(np.int64), [-3, 12, 17, 12, -3], mode="same")
    return {"smooth": np.trunc(sums / 35).clip(-32768, 32767).astype(np.int16)}


def softmax(logits, columns):
    powers = np.exp(logits.reshape(-1, columns).astype(np.float64))
    return {"shares": powers / powers.sum(axis=1, keepdims=True)}


def layer_norm(x, gain, epsilon):
    rows = x.reshape(-1, len(gain)).astype(np.float64)
    return {"y": (rows - rows.mean(axis=1, keepdims=True)) / np.sqrt(rows.var(axis=1, keepdims=True) + epsilon) * gain}


def sorted_blocks(keys, size):
    return {"keys": np.concatenate([np.sort(keys[start : start + size]) for start in range(0, len(keys), size)])}


def compact(values):
    return {"kept": np.maximum(values, 0), "count": [np.count_nonzero(values > 0)]}


def hash_insert(keys, capacity):
    return {"table": blocks(np.unique(keys), capacity)}


def bfs_step(offsets, edges, frontier, depth, level):
    neighbours = np.unique(np.concatenate([edges[offsets[node] : offsets[node + 1]] for node in frontier]))
    found = neighbours[depth[neighbours] == -1]
    depth[found] = level + 1
    return {"depth": depth, "next": blocks(found, len(depth), -1), "next_size": [len(found)], "changed": [True]}


def best_score(scores):
    return {"best": [scores.max(), scores.argmax()], "mutex": [0]}


def saxpy(x, y, a):
    return {"y": a * x.astype(np.float64) + y}


def grayscale(pixels):
    r, g, b, mode = pixels.reshape(-1, 4).T.astype(np.int32)
    ways = [r, 255 - g, b // 3, np.max([r, g, b], axis=0), (r + g + b) // 3, abs(r - b), 77 * r + 150 * g + 29 * b >> 8]
    return {"gray": np.choose(mode % 8, ways, mode="clip")}


def half_relu(x, scale, bias):
    exact = x.astype(np.float64) * np.float16(scale) + np.float16(bias)
    return {"y": np.maximum(exact, 0)}


def bfloat_residual(update, stream):
    return {"stream": stream + update.astype(stream.dtype)}


def median(values, width):
    return {"middle": np.sort(np.lib.stride_tricks.sliding_window_view(values, width))[:, width // 2]}


def fractions(tops, bottoms):
    common = np.gcd(tops, bottoms)
    return {"tops": tops // common, "bottoms": bottoms // common}


def math_library(inputs):
    x = inputs.astype(np.float64)
    size, erf, gamma = abs(x), np.vectorize(math.erf), np.vectorize(math.gamma)
    columns = [
        np.sin(x), np.cos(x), np.tan(x), np.sin(x * 2**30), np.exp(x), np.expm1(x), np.log(size),
        np.log1p(size), np.log2(size), size**x, np.sqrt(size), np.cbrt(x), 1 / np.sqrt(size), np.tanh(x),
        np.sinh(x), np.arctan2(x, 3), np.arcsin(x / 8), erf(x), gamma(size), np.hypot(x, 2),
        np.fmod(x, 0.75), np.copysign(np.floor(size + 0.5), x), np.floor(x), x * 32,
    ]  # fmt: skip
    return {"results": np.stack(columns, axis=1)}


def wide_integers(a, b):
    results = []
    for i, (x, y) in enumerate(zip(a.tolist(), b.tolist(), strict=True)):
        wide, divisor = x * y + (x << 64) + y, y >> i % 64 | 1
        rest = x % (divisor >> 1 | 1) if x < 2**63 else -((2**64 - x) % (divisor >> 1 | 1))
        results += [wide, wide >> 64, x // divisor, rest]
    return {"results": np.array([value % 2**64 for value in results], np.uint64)}


def spmv(rows, columns, weights, x, y):
    return {"y": np.bincount(rows, weights.astype(np.float64) * x[columns], len(y))}


def reverse(words):
    return {"words": abs(blocks(words, 64)[:, ::-1]).ravel()[: len(words)]}
