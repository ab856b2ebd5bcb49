"""Short ways to make a plan from a kernel's body, and to judge a device on it."""

import textwrap

import numpy as np
import pytest

from lanediff.backends.spec import BackendSpec
from lanediff.generators.casefile.case import Case
from lanediff.oracle.build import build_oracle
from lanediff.oracle.judge import Judge
from lanediff.reference.errors import InvalidProgram
from lanediff.reference.interpreter.oracle import predict
from lanediff.reference.language.parser import parse_kernel
from lanediff.reference.launch.plan import Buffer, single_launch
from lanediff.reference.types import U32, Type

SPEC = BackendSpec("model")


def data(values, kind="u32"):
    return Buffer(Type(kind), np.array(values, Type(kind).storage))


def zeros(count, kind="u32"):
    return data([0] * count, kind)


def blank(count, kind=U32):
    return Buffer.unwritten(Type(kind), count)


def plan_of(body, workgroup=1, groups=1, helpers="", **buffers):
    """The body starts on line 4, after `i = global_id.x`. Each buffer is Out if it is blank, and otherwise InOut."""
    params = ", ".join(f"{name}: {'Out' if x.blank else 'InOut'}[{x.type}]" for name, x in buffers.items())
    lines = textwrap.indent("i = global_id.x\n" + textwrap.dedent(body).strip(), "    ")
    source = f"@kernel(workgroup={workgroup})\ndef main({params}):\n{lines}\n{textwrap.dedent(helpers)}"
    return single_launch(parse_kernel(source), (groups, 1, 1) if isinstance(groups, int) else groups, buffers)


def refusal(plan):
    with pytest.raises(InvalidProgram) as caught:
        predict(plan)
    return str(caught.value)


def oracle_of(plan, **rules):
    return build_oracle(Case("case", plan, plan, rules=rules), Judge(None, SPEC, 0))


def verdicts(oracle, device, seeds=1):
    return next(Judge(device, SPEC, 0).verdicts([oracle], range(seeds)))


def statuses(oracle, device, seeds=1):
    return {str(verdict.status) for verdict in verdicts(oracle, device, seeds)}
