import hashlib

import numpy as np
import pytest

from lanediff import Edge, Support
from lanediff.generators.fuzz.choices import Seeded
from lanediff.generators.fuzz.language.export import case_files
from lanediff.generators.fuzz.language.generate import generate
from lanediff.generators.fuzz.language.vocabulary import Vocabulary
from lanediff.reference.errors import InputError
from lanediff.reference.interpreter.oracle import edges_met, predict
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import Op
from lanediff.reference.language.printer import print_kernel
from lanediff.reference.types import ALL_TYPES, I32, U32, Type


def sample(count, vocabulary=None, seed=0):
    return [generate(Seeded(seed, number), vocabulary or Vocabulary()) for number in range(count)]


@pytest.fixture(scope="module")
def programs():
    return sample(1500)


def nodes_of(programs):
    return [node for program in programs for node in program.kernel.nodes]


@pytest.mark.full
def test_it_reaches_every_operation_type_and_construct(programs):
    nodes = nodes_of(programs)
    assert {node.op for node in nodes if isinstance(node, n.Apply | n.Atomic)} == set(Op)
    assert {node.type for node in nodes if isinstance(node, n.Expr)} == set(ALL_TYPES)
    assert {type(node) for node in nodes} == {*n.Expr.__subclasses__(), *n.Stmt.__subclasses__()}
    assert {(node.name, node.axis) for node in nodes if isinstance(node, n.Id)} == {
        ("lane_id", 0),
        *((name, axis) for name in n.GRID_IDS for axis in range(3)),
    }
    assert {param.role for program in programs for param in program.kernel.params} == set(n.Role)
    assert any(node.downward for node in nodes if isinstance(node, n.For))
    assert any(isinstance(node, n.Atomic) and node.buffer.startswith("tile") for node in nodes)


def test_every_program_is_valid_and_some_depend_on_order(programs):
    predictions = [predict(program.plan) for program in programs[:600]]
    assert any(prediction.order.logged for prediction in predictions)
    assert any(prediction.bounds for prediction in predictions)
    assert not any(prediction.inexact for prediction in predictions)


def test_each_program_draws_its_own_operations(programs):
    used = {frozenset(node.op for node in program.kernel.of_type(n.Apply)) for program in programs}
    assert len(used) > 0.9 * len(programs)


def test_a_program_depends_only_on_its_seed_and_number():
    first, again, other = (generate(Seeded(*key), Vocabulary()) for key in ((7, 40), (7, 40), (8, 40)))
    assert print_kernel(first.kernel) == print_kernel(again.kernel) != print_kernel(other.kernel)
    assert np.array_equal(first.args["in_a"].data, again.args["in_a"].data, equal_nan=True)


def test_a_seed_still_gives_the_programs_that_it_gave_in_0_1_0_if_halves_are_left_out():
    """Users keep seeds, so a change in the order of the draws must be deliberate."""
    digest = hashlib.sha256()
    for number in range(100):
        program = generate(Seeded(0, number), Vocabulary().without(["f16", "bf16"]))
        digest.update(case_files(program, "program")["program.yaml"])
    assert digest.hexdigest()[:16] == "6892e770e2c222bc"


def test_what_is_excluded_does_not_appear():
    nodes = nodes_of(sample(300, Vocabulary().without(["neg", "add_sat", "floats", "u64", "for", "warps", "atomics"])))
    assert not {node.op for node in nodes if isinstance(node, n.Apply)} & {Op.NEG, Op.ADD_SAT, Op.SHUFFLE, Op.ANY}
    assert not {node.type for node in nodes if isinstance(node, n.Expr)} & {Type.F32, Type.F64, Type.U64}
    assert not any(isinstance(node, n.For | n.Atomic) for node in nodes)


def test_a_misspelt_exclusion_is_refused():
    with pytest.raises(InputError, match="did you mean `mulhi`"):
        Vocabulary().without(["mulhigh"])


def test_it_stays_within_what_a_backend_supports():
    operations = frozenset(Op) - {Op.MULHI, Op.SHUFFLE, Op.ATOMIC_CAS}
    support = Support(
        frozenset({Type.BOOL, U32, I32, Type.F32}), operations, frozenset({Edge.SUBNORMALS}), max_workgroup=32
    )
    for program in sample(200, Vocabulary().within(support)):
        assert support.lacking(program.kernel) == ""
        assert edges_met(program.plan) <= support.edges
