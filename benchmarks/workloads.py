"""Three workloads, each in lanediff's language, in OpenCL C for Oclgrind, and in Python for numba's simulator."""

import numpy as np

from lanediff import random_values
from lanediff.reference.language.parser import parse_kernel
from lanediff.reference.launch.plan import Buffer, groups_for, single_launch
from lanediff.reference.types import U32

GROUP = 256
# Six rounds of six operations, and four more.
ROUNDS = [(0x85EBCA6B, 13, 7), (0xC2B2AE35, 16, 3), (0x9E3779B1, 15, 11)] * 2


def _mixing(statement):
    return "".join(
        statement(f"h = (h ^ (h >> {right})) * {factor}") + statement(f"h = h + (h << {left}) + 1")
        for factor, right, left in ROUNDS
    )


LANEDIFF = {
    "buckets": """
    i = global_id.x
    out[i] = atomic_add(acc, i & 7, values[i])
""",
    "hash": "\n    i = global_id.x\n    h = values[i]\n"
    + _mixing("    {}\n".format)
    + """    if (h & 1) == 1:
        h = h ^ (h >> 3)
    else:
        h = h + 7
    for k in range((h & 15) + 1):
        h = h * 33 + k
    out[i] = h
""",
    "tree": """
    tile = shared(u32, 256)
    t = local_id.x
    tile[t] = values[global_id.x]
    barrier()
    reach = 128
    while reach > 0:
        if t < reach:
            tile[t] = tile[t] + tile[t + reach]
        barrier()
        reach = reach >> 1
    if t == 0:
        out[group_id.x] = tile[0]
""",
}
OPENCL = {
    "buckets": "uint i = get_global_id(0); out[i] = atomic_add(acc + (i & 7), values[i]);",
    "hash": "uint i = get_global_id(0), h = values[i];"
    + _mixing("{};".format)
    + """if ((h & 1) == 1) h = h ^ (h >> 3); else h = h + 7;
    for (uint k = 0, n = (h & 15) + 1; k < n; k++) h = h * 33 + k;
    out[i] = h;""",
    "tree": """local uint tile[256]; uint t = get_local_id(0);
    tile[t] = values[get_global_id(0)]; barrier(CLK_LOCAL_MEM_FENCE);
    for (uint reach = 128; reach > 0; reach >>= 1) {
        if (t < reach) tile[t] = tile[t] + tile[t + reach];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (t == 0) out[get_group_id(0)] = tile[0];""",
}


cuda = None  # numba's module, once the simulator is chosen; it looks for this global


def buckets(acc, values, out):
    i = cuda.grid(1)
    out[i] = cuda.atomic.add(acc, i & 7, values[i])


def hashing(acc, values, out):
    i = cuda.grid(1)
    h = int(values[i])
    for factor, right, left in ROUNDS:
        h = (h ^ (h >> right)) * factor & 0xFFFFFFFF
        h = h + (h << left) + 1 & 0xFFFFFFFF
    h = h ^ (h >> 3) if h & 1 else h + 7
    for k in range((h & 15) + 1):
        h = h * 33 + k & 0xFFFFFFFF
    out[i] = h


def tree(acc, values, out):
    tile, t, reach = cuda.shared.array(256, np.uint32), cuda.threadIdx.x, 128
    tile[t] = values[cuda.grid(1)]
    cuda.syncthreads()
    while reach > 0:
        if t < reach:
            tile[t] = tile[t] + tile[t + reach]
        cuda.syncthreads()
        reach >>= 1
    if t == 0:
        out[cuda.blockIdx.x] = tile[0]


NUMBA = {"buckets": buckets, "hash": hashing, "tree": tree}


def arrays(name, lanes):
    return (
        np.zeros(8, np.uint32),
        random_values("u32", 1, lanes),
        np.zeros(lanes // GROUP if name == "tree" else lanes, np.uint32),
    )


def plan(name, lanes, body=None):
    head = f"@kernel(workgroup={GROUP})\ndef main(acc: InOut[u32], values: In[u32], out: Out[u32]):"
    kernel, (acc, values, out) = parse_kernel(head + (body or LANEDIFF[name])), arrays(name, lanes)
    args = {"acc": Buffer(U32, acc), "values": Buffer(U32, values), "out": Buffer(U32, out, blank=True)}
    return single_launch(kernel, groups_for(lanes, kernel), args)
