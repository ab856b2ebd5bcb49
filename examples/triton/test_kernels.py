"""Run with `pytest`. On a machine with a GPU, each launch runs there too, and must agree with the interpreter."""

import kernels
import numpy as np
import pytest
import triton

import lanediff


def noise(seed, *shape, dtype=np.float32):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def softmax_of(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def test_add():
    x = noise(1, 1000)
    y = noise(2, 1000)
    out = np.zeros_like(x)
    lanediff.triton(kernels.add)[(4,)](x, y, out, 1000, BLOCK=256)
    lanediff.assert_equal(out, x + y)


def test_softmax_of_some_columns():
    x = noise(1, 12, 256)[:, 3:200]
    out = np.zeros(x.shape, np.float32)
    lanediff.triton(kernels.softmax)[(12,)](x, out, 256, 197, 197)
    lanediff.assert_equal(out, softmax_of(x.astype(np.float64)), rtol=1e-5)


def test_layer_norm():
    x = noise(1, 8, 200, dtype=np.float16)
    weight = noise(2, 200)
    bias = noise(3, 200)
    out = np.zeros(x.shape, np.float32)
    lanediff.triton(kernels.layer_norm)[(8,)](x, out, weight, bias, 200, 1e-5, BLOCK=256)
    wide = x.astype(np.float64)
    normal = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-5)
    lanediff.assert_equal(out, normal * weight + bias, atol=1e-5)


@pytest.mark.parametrize("matmul", lanediff.triton(kernels.matmul).configurations, ids=str)
def test_matmul_with_a_transposed_factor(matmul):
    a = noise(1, 80, 112, dtype=np.float16)
    b = noise(2, 96, 112, dtype=np.float16).T
    c = np.zeros((80, 96), np.float32)

    def grid(meta):
        return triton.cdiv(80, meta["ROWS"]), triton.cdiv(96, meta["COLUMNS"])

    matmul[grid](a, b, c, 80, 96, 112, 1, 112)
    lanediff.assert_equal(c, a.astype(np.float64) @ b, atol=1e-4)


def test_attention():
    q, k, v = (noise(seed, 2, 100, 32, dtype=np.float16) for seed in (1, 2, 3))
    out = np.zeros_like(q)
    lanediff.triton(kernels.attention)[2, 2](q, k, v, out, 100, 32**-0.5, WIDTH=32, BLOCK=64)
    scores = q.astype(np.float64) @ k.transpose(0, 2, 1) * 32**-0.5
    lanediff.assert_equal(out, softmax_of(np.where(np.tri(100), scores, -np.inf)) @ v, atol=2e-3)
