"""What the kernels here should compute, in double precision."""

import numpy as np


def product(a, b, n, k):
    return {"c": a.reshape(-1, k).astype(float) @ b.reshape(k, n).astype(float)}


def product_by_columns(a, b, k):
    return {"c": a.reshape(-1, k).astype(float) @ b.reshape(-1, k).astype(float).T}


def attention(q, k, v, length):
    queries, keys, values = (x.reshape(-1, length, 64).astype(float) for x in (q, k, v))
    weights = np.exp(queries @ keys.transpose(0, 2, 1) / 8)
    return {"out": weights / weights.sum(axis=2, keepdims=True) @ values}
