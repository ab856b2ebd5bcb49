"""Whatever the text, the parser gives kernels that print and parse again, or an InputError with a line."""

import random
import re
from collections import Counter

from lanediff.reference.errors import InputError
from lanediff.reference.language.parser import parse
from lanediff.reference.language.printer import print_kernel

PROGRAM = """\
def pick(cells: In[u32], at) -> u32:
    if at < len(cells):
        return cells[at]
    return 0
@kernel(workgroup=(8, 4))
def main(a: In[u32], out: InOut[u32], f: Out[f32], n: u32):
    tile = shared(u32, 2 * 16)
    x: u32 = pick(a, global_id.x) << 2
    for i in range(9, n, -1):
        while 0 < x <= i and not any(x == 3):
            x -= 1 if i > 2 else min(x, 7)
            break
    barrier()
    out[atomic_add(tile, lane_id, 1)] += bitcast(u32, -1.5e3)
    f[x] = fma(f32(x), 0.1, inf)
"""
TOKENS = re.findall(r"\w+(?:\.\d\w*)?|\s+|.", PROGRAM)
WORDS = [token for token in TOKENS if token[0].isalnum()]
STRANGERS = [
    "\0", "\ufeff", "\ud800", "\f", "\t", "\r", "\\\n", "é", "'", "#", "*", "**", ":=", "...", "1j", "1e999", "1e-999",
    "9" * 5000, "0x" + "f" * 5000, "None", "True", "lambda: 0", "(yield)", "f'{x}'", "a[1:2]", "a[0, 1]", "*a", "()",
    "bool", "f64", "i8", "nan", "-nan", "main(a)", "pick", "len()", "select()", "bitcast()", "range()", "shared()",
]  # fmt: skip


def mangled(chance):
    tokens = list(TOKENS)
    for _ in range(chance.choice([1, 1, 2, 4])):
        at = chance.randrange(len(tokens))
        # A word for a word usually leaves valid Python, and so reaches the type checker.
        pool = chance.choice([WORDS, WORDS, STRANGERS] if tokens[at][:1].isalnum() else [TOKENS, STRANGERS, [""]])
        tokens[at] = chance.choice(pool)
    return "".join(tokens)


def test_mangled_text_never_gives_a_traceback():
    endings = Counter()
    for seed in range(2500):
        text = mangled(random.Random(seed))
        try:
            kernels = parse(text)
        except InputError as error:
            assert re.fullmatch(r"<program>:[1-9]\d*", error.where), (seed, error)
            endings[error.fix] += 1
            continue
        endings["accepted"] += 1
        for name, kernel in kernels.items():
            assert list(parse(print_kernel(kernel))) == [name], seed
    assert endings["accepted"] > 25
    assert len(endings) > 30
