import itertools
import operator

import numpy as np
import pytest
from broken_variants import BACKENDS, refusal
from hypothesis import find, given, settings
from hypothesis import strategies as st

import lanediff
from lanediff.cases.identities import trees
from lanediff.cases.identities.trees import Kind, Leaf, Node
from lanediff.generators.casefile.selection import select
from lanediff.session.suites import suites_folder

MASK = 0xFFFFFFFF
ARITHMETIC = {Kind.ADD: operator.add, Kind.SUB: operator.sub, Kind.MUL: operator.mul}
ON_FLOATS = {**ARITHMETIC, Kind.DIV: operator.truediv}
ON_BOOLEANS = {Kind.AND: operator.and_, Kind.OR: operator.or_}
ON_INTEGERS = {
    **ARITHMETIC,
    Kind.DIV: lambda a, b: a // b if b else MASK,
    Kind.MOD: lambda a, b: a % b if b else 0,
    Kind.BIT_AND: operator.and_,
    Kind.BIT_OR: operator.or_,
    Kind.XOR: operator.xor,
    Kind.SHL: lambda a, b: a << b % 32,
    Kind.SHR: lambda a, b: a >> b % 32,
}
TYPES = [
    (ON_INTEGERS, "ab", ["0", "1", "max", "32"]),
    (ON_BOOLEANS, "pq", ["true", "false"]),
    (ON_FLOATS, "xy", ["0.0", "1.0", "1e-45"]),
]


def value_of(tree, variables):
    if isinstance(tree, Leaf):
        if tree.kind is Kind.VARIABLE:
            return variables[chr(tree.value)]
        types = {Kind.INTEGER: int, Kind.BOOLEAN: bool, Kind.FLOAT: lambda bits: np.uint32(bits).view(np.float32)}
        return types[tree.kind](tree.value)
    left, right = value_of(tree.left, variables), value_of(tree.right, variables)
    assert type(left) is type(right)
    if type(left) is int:
        return ON_INTEGERS[tree.kind](left, right) & MASK
    with np.errstate(all="ignore"):
        return (ON_BOOLEANS if type(left) is bool else ON_FLOATS)[tree.kind](left, right)


def two_trees(operators, variables, literals):
    leaves, kinds = st.sampled_from([*variables, *literals]).map(trees.parse), st.sampled_from(list(operators))
    subtrees = st.recursive(leaves, lambda below: st.builds(Node, kinds, below, below), max_leaves=6)
    return st.tuples(subtrees, subtrees)


def forest_of(operands):
    """For each type, its first tree beside each literal and beside its second tree, under each operator."""
    forest = []
    for (operators, _, literals), (tree, second) in zip(TYPES, operands, strict=True):
        for kind, other in itertools.product(operators, [second, *map(trees.parse, literals)]):
            forest += [Node(kind, tree, other), Node(kind, other, tree)]
    return forest


OPERANDS = st.tuples(*itertools.starmap(two_trees, TYPES))
WORDS, FLOATS = st.integers(0, MASK), st.floats(width=32).map(np.float32)
VARIABLES = st.fixed_dictionaries(
    {"a": WORDS, "b": WORDS, "p": st.booleans(), "q": st.booleans(), "x": FLOATS, "y": FLOATS}
)


def matcher_source():
    return lanediff.load_case("identities/base[rule=0-plus-a]").subject.kernels[0].source.text


def rewritten(matcher, operands):
    """The tree at each row, before and after the actions that the kernel gives."""
    columns = trees.flatten(forest_of(operands))
    rows = len(columns["kinds"])
    actions = matcher.run(rows, actions=lanediff.Out(np.uint32, rows), **columns)["actions"]
    return list(zip(trees.rebuild(columns), trees.rebuild(columns, actions), strict=True))


def changed_values(pairs, variables):
    """`repr` tells -0.0 from 0.0 and True from 1, and makes NaNs equal."""
    return [pair for pair in pairs if len({repr(value_of(tree, variables)) for tree in pair}) > 1]


@pytest.mark.parametrize("backend", BACKENDS)
def test_rewriting_never_changes_a_value(backend):
    matcher, rewrites = lanediff.kernel(matcher_source(), backend), []

    @settings(max_examples=40)
    @given(OPERANDS, VARIABLES)
    def check(operands, variables):
        pairs = rewritten(matcher, operands)
        rewrites.extend(before for before, after in pairs if trees.action_for(before) and before != after)
        assert not changed_values(pairs, variables)

    check()
    assert {node.kind for node in rewrites} == {*ON_INTEGERS, *ON_BOOLEANS}


def test_the_property_finds_an_unsound_rule():
    sound, unsound = "value == 0 and is_shift(kind)", f"value == 0 and kind == {Kind.SUB}"
    matcher = lanediff.kernel(matcher_source().replace(sound, unsound), "cpu")
    examples = st.tuples(OPERANDS, VARIABLES)
    quick = settings(max_examples=200, phases=["generate"])
    operands, variables = find(examples, lambda x: changed_values(rewritten(matcher, x[0]), x[1]), settings=quick)
    before, _ = changed_values(rewritten(matcher, operands), variables)[0]
    assert (before.kind, before.left) == (Kind.SUB, trees.ZERO)


def test_each_of_the_31_rules_has_a_case():
    covered = set()
    for ref in select(["identities/rules"], suites_folder()):
        node = trees.rebuild({name: buffer.data for name, buffer in ref.build().subject.buffers.items()})[-1]
        covered.add(
            ("right", node.kind, node.right) if node.left.kind is Kind.VARIABLE else ("left", node.kind, node.left)
        )
    assert covered == {("right", *key) for key in trees.BY_RIGHT} | {("left", *key) for key in trees.BY_LEFT}
    assert len(covered) == 31


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("case", "old", "new"),
    [
        ("base[rule=a-minus-1]", "value == 0 and (kind == {{ code.SUB }}", "value <= 1 and (kind == {{ code.SUB }}"),
        (
            "rules[rule=a-mod-1]",
            "code.MOD }}:\n            return {{ code.ZERO",
            "code.MOD }}:\n            return {{ code.LEFT",
        ),
        ("rules[rule=max-bitor-a]", "            return take_literal\n", "            return take_other\n"),
        ("rules[rule=0-xor-a]", " or kind == {{ code.XOR }}", ""),
        ("near-misses[rule=0-minus-a]", "kind == {{ code.XOR }}", "kind == {{ code.SUB }}"),
        ("near-misses[rule=x-times-0.0]", "elif literal_kind == {{ code.INTEGER }}", "elif literal_kind != 0"),
        ("near-misses/every-pair", "value == 0xffffffff", "value >= 0x7fffffff"),
    ],
)
def test_a_wrong_rule_is_caught(case, old, new):
    assert "the model `matched`" in refusal(f"identities/{case}", {"match.py.j2": {old: new}})


def test_a_known_answer_catches_a_rule_that_is_wrong_on_both_sides():
    edits = {
        "match.py.j2": {"kind == {{ code.XOR }}": "kind == {{ code.SUB }}"},
        "trees.py": {"COMMUTING = (": "COMMUTING = (Kind.SUB, "},
    }
    assert "it gives a, not (0 - a)" in refusal("identities/near-misses[rule=0-minus-a]", edits)


@pytest.mark.parametrize(
    ("case", "edits", "complaint"),
    [
        ("written[tree=zero-climbs]", {"nested.yaml": {"repeat: 5": "repeat: 4"}}, "did not converge"),
        ("written[tree=zero-climbs]", {"nested.yaml": {"5\n    until_clear: changed": "3"}}, "gives (a + 0), not a"),
        ("drawn", {"rewrite.py.j2": {"select(zero, 0, lefts[source])": "lefts[source]"}}, "rejects `kinds`"),
    ],
)
def test_a_missed_fixed_point_is_caught(case, edits, complaint):
    assert complaint in refusal(f"identities/nested/{case}", edits)
