"""Random programs that are valid, race-free and sure to end, over the whole language.

A program loads a few variables, changes them with random statements, and stores each to a buffer of its own. Nothing
is drawn and then rejected, since each hazard is ruled out by the way that the program is built:

- Every index is masked to the size of its buffer.
- A plain store goes only to cells of the lane's own. Lanes share memory through atomics, or between barriers.
- Barriers and warp operations are drawn only where every lane of the workgroup is sure to arrive.
- Every loop has a small bound, and its body cannot write its counter.
- The result of an approximate operation goes straight to an output, where it can be compared within a bound.

Every decision comes from a `Choices`, so a seed names a program only as long as the draws keep their order.
"""

from __future__ import annotations

from lanediff.generators.fuzz.choices import Choices
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import APPROXIMATE
from lanediff.reference.launch.code import Role
from lanediff.reference.types import BOOL, F32

from .expressions import Expressions
from .launch import LANE_VARIABLE, RandomLaunch
from .palette import Palette, draw_palette
from .program import Program
from .statements import Statements
from .vocabulary import Vocabulary

VARIABLE_NAMES = "abcdef"
MIN_VARIABLES = 2


def generate(choices: Choices, vocabulary: Vocabulary) -> Program:
    palette = draw_palette(choices, vocabulary)
    launch = RandomLaunch(choices, vocabulary.support, palette)
    values = Expressions(choices, vocabulary, palette)

    body: list[n.Stmt] = []
    if launch.shape.is_grid:
        body.append(n.Assign(LANE_VARIABLE.name, n.lane_number(launch.shape.workgroup)))
    inputs = _draw_inputs(choices, palette, launch)
    body += inputs

    variables = [n.Var(assignment.value.type, assignment.name) for assignment in inputs]
    statements = Statements(values, launch, variables)
    body += statements.draw(1 + choices.below(2 * vocabulary.statements))

    body += [_output(launch, variable.name, variable) for variable in variables]
    for op, kind in dict.fromkeys(statements.usable(APPROXIMATE, F32)):
        body.append(_output(launch, op, n.apply(op, values.variable(kind))))

    kernel = n.Kernel(
        name="main",
        workgroup=launch.shape.workgroup,
        params=tuple(launch.params),
        body=tuple(body),
        shared=tuple(statements.shared),
    )
    return Program(kernel, launch.shape.groups, launch.args)


def _draw_inputs(choices: Choices, palette: Palette, launch: RandomLaunch) -> list[n.Assign]:
    """Starts each variable. The first is always loaded, and the first two are never bool."""
    count = MIN_VARIABLES + choices.below(len(VARIABLE_NAMES) - MIN_VARIABLES + 1)
    inputs = []
    for position, name in enumerate(VARIABLE_NAMES[:count]):
        is_bool = position >= 2 and choices.chance(5)
        kind = BOOL if is_bool else choices.pick(palette.types)
        if position >= 1 and "scalars" in palette.constructs and choices.chance(25):
            value = launch.scalar(kind)
        else:
            value = n.Load(kind, launch.buffer(f"in_{name}", kind, Role.IN), launch.lane)
        inputs.append(n.Assign(name, value))
    return inputs


def _output(launch: RandomLaunch, name: str, value: n.Expr) -> n.Store:
    return n.Store(launch.buffer(f"out_{name}", value.type, Role.OUT), launch.lane, value)
