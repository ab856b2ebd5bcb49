"""What the parser makes of programs that it accepts."""

import textwrap

import numpy as np
import pytest

import lanediff
from lanediff.reference.errors import InputError
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import ATOMICS, SIGNATURES, Family
from lanediff.reference.language.parser import parse, parse_kernel
from lanediff.reference.types import ALL_TYPES

SCALARS = ", ".join(f"{kind}_: {kind}" for kind in ALL_TYPES)


def value_of(expression, params=SCALARS):
    return parse_kernel(f"@kernel(workgroup=32)\ndef main({params}):\n    x = {expression}").body[0].value


def result(body, helpers=""):
    """What one lane leaves in four cells that start as 0, 1, 2 and 3."""
    source = f"{textwrap.dedent(helpers)}\n@kernel(workgroup=1)\ndef main(a: InOut[u32]):\n"
    source += textwrap.indent(textwrap.dedent(body), "    ")
    return lanediff.kernel(source, "reference").run(1, a=np.arange(4))["a"].tolist()


@pytest.mark.parametrize(
    ("expression", "kind"),
    [
        ("1", "u32"), ("-1", "i32"), ("1.0", "f32"), ("1e3", "f32"), ("inf", "f32"), ("True", "bool"),
        ("1 + -1", "i32"), ("1 + 0.5", "f32"), ("u8_ + 1", "u8"), ("1 + i64_", "i64"), ("(1 + 2) * f64_", "f64"),
        ("1 << u64_", "u32"), ("u8_ << i64_", "u8"), ("(1 << 40) + u64_", "u64"), ("rotl(i16_, u8_)", "i16"),
        ("1 if bool_ else i8_", "i8"), ("select(bool_, 1, u16_)", "u16"), ("sqrt(2)", "f32"), ("sqrt(2) * f64_", "f64"),
        ("0 < i8_ < 9", "bool"), ("bool_ & True", "bool"), ("ballot(bool_)", "u32"), ("clz(u64_)", "u64"),
        ("bitcast(f64, 1)", "f64"), ("bitcast(i32, 1.0)", "i32"), ("bool(f32_)", "bool"), ("u8(1.5)", "u8"),
        ("global_id.z + local_id.y + group_id.x + group_count.z + lane_id", "u32"),
    ],
)  # fmt: skip
def test_type_of_an_expression(expression, kind):
    assert value_of(expression).type == kind


@pytest.mark.parametrize(
    ("expression", "bits"),
    [
        ("i8(-128)", 0x80),
        ("u64(0XFFFF_FFFF_FFFF_FFFF)", 2**64 - 1),
        ("-0.0", 0x80000000),
        ("-inf", 0xFF800000),
        ("1e-45", 1),
        ("-1e-60", 0x80000000),
        ("f64(0.1)", 0x3FB999999999999A),
        ("f32(16777217)", 0x4B800000),
        # As an f64 this is a tie between two f32, which would then round down.
        ("1.00000005960464477539062500001", 0x3F800001),
    ],
)
def test_a_literal_is_rounded_once(expression, bits):
    assert value_of(expression).bits == bits


def test_a_literal_is_read_in_place_after_accents():
    assert value_of("é + 0.1", "é: f64").args[1].bits == 0x3FB999999999999A


@pytest.mark.parametrize("op", [op for op, row in SIGNATURES.items() if row.family is not Family.CONVERSION])
def test_an_operation_takes_the_types_of_its_row_and_no_others(op):
    row = SIGNATURES[op]
    for kind in ALL_TYPES:
        args = [{"T": "t", "B": "True", "U": "1", "N": "t if False else t"}[role] for role in row.operands]
        if row.symbol:
            text = row.symbol + args[0] if len(args) == 1 else f"({args[0]}) {row.symbol} ({args[1]})"
        else:
            text = f"{op}({', '.join(['a', '0'] * (op in ATOMICS) + args)})"
        if kind in row.types:
            node = value_of(text, f"t: {kind}, a: InOut[{kind}]")
            assert (node.op, node.type) == (op, row.result or kind)
        else:
            with pytest.raises(InputError, match=f"does not take {kind}"):
                value_of(text, f"t: {kind}, a: InOut[{kind}]")


def test_parameters_workgroups_and_shared_arrays():
    kernels = parse("""
        "A program can be indented, and have docstrings."
        @kernel(workgroup=(4, 2 * 4))
        def first(a: In[u8], b: Out[f64], c: InOut[bool], d: i16):
            "So can a kernel."
            tile = shared(i64, 2 * 8 + 1)
            b[len(tile)] = f64(len(a))
        @kernel(workgroup=1024)
        def second():
            pass
    """)
    first = kernels["first"]
    assert [(x.type, x.role) for x in first.params] == [
        ("u8", "In"), ("f64", "Out"), ("bool", "InOut"), ("i16", "scalar"),
    ]  # fmt: skip
    assert (first.workgroup, first.shared, first.measured) == ((4, 8, 1), (n.Shared("tile", "i64", 17),), ("a",))
    assert kernels["second"].workgroup == (1024, 1, 1)


@pytest.mark.parametrize("name", ["int", "__global__", "ld", "threadIdx", "min", "u32", "inf", "lane_id", "größe"])
def test_any_identifier_is_legal(name):
    assert result(f"{name} = min(7, 9)\na[0] = u32({name})")[0] == 7


@pytest.mark.parametrize(
    "body",
    [
        "if a[0] == 0:\n    x = 7\nelse:\n    x = 8",
        "if a[0] == 0:\n    x = 7\nelse:\n    return",
        "while True:\n    x = 7\n    break",
        "x = 0\nfor x in range(8):\n    pass",
        "x: u32 = 7",
    ],
)
def test_assigned_on_every_path(body):
    assert result(f"{body}\na[0] = x")[0] == 7


def test_a_range_is_evaluated_once_and_never_wraps():
    assert result("""
        for i in range(a[3]):
            a[3] += 1
            i = 100
        for j in range(u8(250), 255, 4):
            a[0] += 1
        for k in range(u8(5), 0, -4):
            a[1] += u32(k)
    """) == [2, 7, 2, 6]


BUMP = """
    def bump(cells, at):
        cells[at] += 1
        return cells[at]
"""


def test_and_or_and_if_evaluate_one_side_and_select_both():
    assert result(
        """
        x = False and bump(a, 0) > 0
        x = True or bump(a, 0) > 0
        y = bump(a, 1) if x else bump(a, 2)
        y = select(x, bump(a, 3), bump(a, 3))
        """,
        BUMP,
    ) == [0, 2, 2, 5]


def test_an_update_evaluates_its_index_once():
    assert result("a[bump(a, 0)] += 10", BUMP) == [1, 11, 2, 3]
    assert result("a[a[1]] += 10 * bump(a, 1)", BUMP) == [0, 21, 2, 3]


def test_a_helper_has_its_own_variables_and_takes_each_caller_s_types():
    helpers = """
        def twice(x):
            x += x
            return x
        def wide() -> u64:
            return 1 << 40
    """
    body = "x = 200\na[0] = twice(x)\na[1] = u32(twice(u8(x)))\na[2] = x\na[3] = u32(wide() >> 38)"
    assert result(body, helpers) == [400, 144, 200, 4]


def test_a_program_is_never_executed(tmp_path):
    mark = tmp_path / "mark"
    call = f"open({str(mark)!r}, 'w')"
    for text in (call, f"@{call}\ndef f(): pass", f"@kernel(workgroup={call})\ndef f(a: {call}): {call}"):
        with pytest.raises(InputError):
            parse(text)
    assert not mark.exists()
