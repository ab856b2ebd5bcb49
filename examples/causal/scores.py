import numpy as np


def causal(q, k, n):
    return {"out": np.tril(q.reshape(n, -1) @ k.reshape(n, -1).T)}
