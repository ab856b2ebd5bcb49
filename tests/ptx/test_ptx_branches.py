"""However its blocks are laid out, each lane takes its own path."""

from hypothesis import given, settings
from hypothesis import strategies as st

LANES, FUEL, BLOCKS = 70, 12, 6
targets = st.integers(0, BLOCKS - 1)
graphs = st.lists(st.tuples(st.integers(0, 7), targets, targets), min_size=BLOCKS, max_size=BLOCKS)


def walk(graph, value):
    at = 0
    for _ in range(FUEL):
        value = (value * 5 + at + 1) % 2**32
        bit, taken, otherwise = graph[at]
        at = taken if value >> bit & 1 else otherwise
    return value


def block_text(number, bit, taken, otherwise, table):
    step = f"B{number}: setp.eq.u32 p, b32, 0; @p bra done; sub.u32 b32, b32, 1; mad.lo.u32 a32, a32, 5, {number + 1};"
    if table:
        jump = f"T{number}: .branchtargets B{otherwise}, B{taken}; brx.idx c32, T{number};"
    else:
        jump = f"setp.eq.u32 q, c32, 0; @!q bra B{taken}; bra.uni B{otherwise};"
    return f"{step} bfe.u32 c32, a32, {bit}, 1; {jump}"


@settings(max_examples=60)
@given(graphs, st.permutations(range(BLOCKS + 1)), st.booleans())
def test_any_graph_in_any_order_reconverges(lanes, graph, order, table):
    blocks = [block_text(number, *edges, table) for number, edges in enumerate(graph)]
    blocks.append("done: shfl.sync.bfly.b32 r32, a32, 1, 31, -1; bar.sync 0; bra end;")
    body = "\n".join(["bra B0;", *(blocks[number] for number in order), "end:"])
    assert lanes(body, range(LANES), [FUEL] * LANES) == [walk(graph, lane ^ 1) for lane in range(LANES)]


def test_calls_return_early_nest_and_keep_their_registers_apart(lanes):
    functions = """
        .func (.reg .b32 out) capped(.reg .b32 in) {
            .reg .pred p;
            mov.b32 out, 9; setp.gt.u32 p, in, 9; @p ret; mov.b32 out, in; ret;
        }
        .func (.param .b32 out) twice(.param .b32 in) {
            .reg .b32 a32, b32;
            ld.param.b32 a32, [in]; call (b32), capped, (a32); add.u32 b32, b32, b32; st.param.b32 [out], b32; ret;
        }
    """
    call = "{ .param .b32 x; .param .b32 y; st.param.b32 [x], a32; call.uni (y), twice, (x); ld.param.b32 c32, [y]; }"
    body = f"{call} and.b32 b32, a32, 1; setp.eq.u32 p, b32, 1; @p call (c32), capped, (c32); add.u32 r32, a32, c32;"
    assert lanes(body, range(20), before=functions) == [n + min(2 * n, 9 if n & 1 else 18) for n in range(20)]


def test_an_inner_block_hides_registers_and_labels(lanes):
    loop = "again: add.u32 a32, a32, 1; setp.lt.u32 p, a32, 3; @p bra again;"
    inner = "{ .reg .b32 a32; mov.b32 a32, 0;" + loop + "add.u32 r32, r32, a32; }"
    assert lanes(f"{inner} {inner} add.u32 r32, r32, a32;", [10, 20]) == [16, 26]


def test_a_lock_is_handed_on_within_a_warp(lanes):
    body = """
        bar.sync 0;
        retry: atom.acquire.gpu.global.cas.b32 a32, [base+8], 0, 1; setp.ne.u32 p, a32, 0; @p bra retry;
        ld.global.u32 r32, [base+16]; add.u32 b32, r32, 1; st.global.u32 [base+16], b32;
        st.release.gpu.global.b32 [base+8], 0;
    """
    assert sorted(lanes(body, [0] * 40)) == list(range(40))
