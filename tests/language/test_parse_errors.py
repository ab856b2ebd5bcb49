"""Each refusal gives its cause, a fix, and its line in the user's file. `#!` marks that line."""

import textwrap

import pytest

import lanediff
from lanediff.reference.errors import InputError
from lanediff.reference.language.parser import parse, parse_kernel

HEAD = "@kernel(workgroup=32)\ndef main(a: In[u32], out: Out[u32], f: InOut[f32], n: u32):\n    pass\n"
KERNEL = "@kernel(workgroup=1)\ndef main(a: In[u32], out: Out[u32]):\n    "

BODIES = [
    ("x = n // 2", "truncates"),
    ("n //= 2", "truncates"),
    ("x = n ** 2", "no `**`"),
    ("x = +n", "this operator"),
    ("x = n is n", "this operator"),
    ("x = n + i32(1)", "must be u32, and this is i32"),
    ("x = n < f[0]", "must be u32, and this is f32"),
    ("x = n + 1.0", "not of type u32"),
    ("x = n + -1", "does not fit"),
    ("x = 4294967296", "does not fit"),
    ("x = u8(256)", "from 0 to 255"),
    ("x = 1e39", "largest finite f32"),
    ("x = 1e999", "too large"),
    ("x = 0." + "1" * 5000, "digits"),
    ("x = 010", "leading zeros"),
    ("x = 'text'", "kind of expression"),
    ("x = [1]", "kind of expression"),
    ("x = min(n, b=1)", "kind of expression"),
    ("out[0] = f[0]", "must be u32"),
    ("out[f[0]] = 1", "index must be an integer"),
    ("x = n << f[0]", "count must be an integer"),
    ("x = f[0] % 2", "does not take f32"),
    ("x = bitcast(u64, n)", "cannot bitcast"),
    ("x = bitcast(float, n)", "not a type"),
    ("x = 1 if n else 2", "x != 0"),
    ("x = n > 0 and 1", "not of type bool"),
    ("x = 0 < atomic_add(out, 0, 1) < 9", "assign it to a variable"),
    ("x = n < warp_sum(n) < 9", "assign it to a variable"),
    ("x = popcnt(n)", "did you mean `popcount`"),
    ("x = threadIdx.x", "write `local_id`"),
    ("__syncthreads()", "write `barrier()`"),
    ("x = float(n)", "write `f32(x)`"),
    ("x = np.sqrt(f[0])", "did you mean `sqrt`"),
    ("x = a[n, 0]", "buffers are flat"),
    ("atomic_add(out[0], 1)", "a buffer, an index"),
    ("x = min(n)", "takes 2"),
    ("x = atomic_cas(out, 0, 1)", "takes 4"),
    ("x = barrier()", "statement of its own"),
    ("x = lane_idd", "did you mean `lane_id`"),
    ("x = global_id.w", ".x, .y or .z"),
    ("x = a", "a buffer, not a value"),
    ("x = len(n)", "not a buffer"),
    ("a = 1", "is a buffer"),
    ("a[0] = 1", "In buffer"),
    ("atomic_add(a, 0, 1)", "In buffer"),
    ("n = f[0]", "one type"),
    ("x, y = 1, 2", "one at a time"),
    ("x = y = 1", "kind of statement"),
    ("import os", "kind of statement"),
    ("break", "outside any loop"),
    ("return 1", "returns no value"),
    ("for i in a: pass", "over a range"),
    ("for i in range(0, 9, 0): pass", "step of this range is 0"),
    ("for i in range(f[0]): pass", "counts in integers"),
    ("t = shared(u32, n)", "constant count"),
    ("t = shared(u32, 0)", "constant count"),
    ("t = shared(u32, 12289)", "49,152 bytes"),
    ("n = shared(u32, 1)", "already in use"),
    ("if n > 0:\n    t = shared(u32, 1) #!", "top level"),
    ("if n > 0:\n    x = 1\nout[0] = x #!", "every path"),
    ("for i in range(n):\n    x = 1\nout[0] = x #!", "every path"),
    ("for i in range(n):\n    pass\nout[0] = i #!", "every path"),
    ("while True:\n    if n > 0:\n        break\n    x = 1\nout[0] = x #!", "every path"),
    ("x = (n +\n    nope) #!", "not defined"),
    ("return\nx = nope #!", "not defined"),
    ("x = " + " + ".join(["n"] * 101), "100 deep"),
    ("x = " + " and ".join(["True"] * 102), "100 deep"),
]
PROGRAMS = [
    ("def helper(): #!\n    pass", "no kernel"),
    ("\nLIMIT = 4 #!", "only kernels and helpers"),
    (f"{KERNEL}pass\ndef main(): pass #!", "defined twice"),
    ("\n@kernel #!\ndef main(): pass", "not the kernel decorator"),
    *((f"\n@kernel(workgroup={size}) #!\ndef main(): pass", "GPU can launch")
      for size in ("0", "1025", "(32, 33)", "(1, 1, 65)", "(1, 1, 1, 1)", "()", "n", "True")),
    ("@kernel(workgroup=1)\ndef main(a): pass #!", "has no type"),
    ("@kernel(workgroup=1)\ndef main(a: Input[u32]): pass #!", "not a buffer type"),
    ("@kernel(workgroup=1)\ndef main(a: u32 = 1): pass #!", "default"),
    ("@kernel(workgroup=1)\ndef main(a: u32, a: u32): pass #!", "one name"),
    (f"@kernel(workgroup=1)\ndef main({', '.join(f'a{i}: u8' for i in range(201))}): pass #!", "200 parameters"),
    (f"def h():\n    h() #!\n{KERNEL}h()", "calls itself"),
    (f"def h(x): pass\n{KERNEL}h() #!", "takes 1"),
    (f"def h(): pass\n{KERNEL}x = h() #!", "returns no value"),
    (f"def h(x): #!\n    if x: return 1\n{KERNEL}y = h(True)", "every path"),
    (f"def h(x): #!\n    if x: return\n    return 1\n{KERNEL}y = h(True)", "every path"),
    (f"def h() -> u8:\n    return 256 #!\n{KERNEL}y = h()", "does not fit"),
    (f"def h(b: In[i32]): pass\n{KERNEL}h(a) #!", "holds i32"),
    (f"def h(b: In[u32]):\n    b[0] = 1 #!\n{KERNEL}h(out)", "In buffer"),
    (f"def h():\n    out[0] = 1 #!\n{KERNEL}h()", "not a buffer"),
    (f"def h():\n    break #!\n{KERNEL}while True: h()", "outside any loop"),
    (f"{KERNEL}pass\n  pass #!", "indent"),
]  # fmt: skip


def marked(text):
    return text[: text.index("#!")].count("\n") + 1


def in_kernel(body):
    return HEAD + textwrap.indent(body if "#!" in body else f"{body} #!", "    ")


REFUSED = [(in_kernel(body), cause) for body, cause in BODIES] + PROGRAMS


@pytest.mark.parametrize(("program", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_a_refusal_names_its_line_in_the_case_file(write, program, cause):
    path = write("# a comment\nlanes: 1\nprogram: |\n" + textwrap.indent(program, "  ") + "\n")
    with pytest.raises(InputError) as caught:
        lanediff.load_case(path)
    assert cause in str(caught.value)
    assert caught.value.fix
    assert caught.value.where == f"{path}:{marked(path.read_text())}"


def test_one_kernel_is_wanted_where_one_is_run():
    with pytest.raises(InputError, match="several kernels"):
        parse_kernel("@kernel(workgroup=1)\ndef a(): pass\n@kernel(workgroup=1)\ndef b(): pass")


@pytest.mark.parametrize("nest", ["-({})", "min(n, {})", "a[{}]", "u32(f32({}))", "(1 if n > 0 else {})"])
def test_nesting_is_refused_before_python_s_stack_runs_out(nest):
    expression = "n"
    for _ in range(99):
        expression = nest.format(expression)
    with pytest.raises(InputError, match=r"deep|nested"):
        parse(f"{HEAD}    x = {expression}")


TEMPLATES = {
    "after a loop": "{% for i in range(5) %}\n    x = {{ i }}\n{% endfor %}\n    y = nope #!\n    pass",
    "in a late trip": "{% for i in range(250, 260) %}\n    pass\n    x = u8({{ i }}) #!\n    pass\n{% endfor %}",
    "after a dropped branch": "{% if false %}\n    pass\n    pass\n{% endif %}\n    y = nope #!\n    pass",
    "after a comment": "{# one\n two #}\n\n    y = nope #!\n    pass",
    "after trimmed space": "    x = 1\n    {%- set k = 2 %}\n\n    y = nope #!\n    pass",
    "after a long expression": "    x = {{ 1 +\n 2 }}\n    y = nope #!\n    pass",
    "at a macro's call": "{% macro m() %}\n    pass\n    y = nope\n{% endmacro %}\n    pass\n{{ m() }} #!\n    pass",
    "at an include": "    pass\n{% include 'part.j2' %}{#!#}\n    pass",
    "at a filter": "    pass\n{% filter lower %}{#!#}\n    Y = NOPE\n{% endfilter %}\n    pass",
    "on the last line": "    x = {{ 1 }}\n    y = nope #!",
    "an undefined name": "{% for i in range(2) %}\n    pass\n    x = {{ j }} #!\n{% endfor %}",
    "bad Jinja": "    pass\n    x = {{ 1 + }} #!\n    pass",
    "a division by zero": "    pass\n    x = {{ 1 // 0 }} #!\n    pass",
    "a missing include": "    pass\n{% include 'absent.j2' %} #!\n    pass",
    "bad Jinja in an include": "    pass\n{% include 'broken.j2' %} #!\n    pass",
}


@pytest.mark.parametrize("inline", [True, False])
@pytest.mark.parametrize("body", TEMPLATES.values(), ids=TEMPLATES)
def test_lines_are_traced_through_templates(write, body, inline):
    write("", "part.j2").write_text("    pass\n    y = nope\n    pass\n")
    write("\n\n{{ 1 + }}", "broken.j2")
    guilty = write(HEAD + body, "kernel.py.j2")
    path = write(
        "lanes: 1\n" + (f"program: |\n{textwrap.indent(HEAD + body, '  ')}" if inline else "template: kernel.py.j2")
    )
    guilty = path if inline else guilty
    with pytest.raises(InputError) as caught:
        lanediff.load_case(path)
    assert caught.value.where == f"{guilty}:{marked(guilty.read_text())}"
