"""What a case requires besides right values: a `budget` for its traffic, and a `contract` for its PTX."""

from __future__ import annotations

import re

from lanediff.reference.launch.plan import Plan
from lanediff.reference.types import BOOL

from .case import COUNTERS, Contract, Limit
from .fields import Field

CONTRACT_FACTS = ("version", "entry", "params", "contains", "before_return", "lacks")
_LIMIT = re.compile(
    r"\s*(?P<relation><=|>=|==|=|<|>)?"
    r"\s*(?P<amount>[1-9][0-9]{0,17}(?:_[0-9]{3})*|0)"
    r"\s*(?:\*\s*(?P<per>\w+)\s*)?"
)


def read_limit(counter: str, field: Field) -> Limit:
    """An entry of `budget`."""
    found = _LIMIT.fullmatch(field.text())
    if not found or (found["per"] and found["per"] not in COUNTERS):
        raise field.error(f"`{field.text()}` is not a budget", 'write `8`, `"<= 2"` or `"< 4 * kernel_launches"`.')
    relation = found["relation"]
    if relation in (None, "=="):
        relation = "="
    return Limit(
        counter=counter, relation=relation, amount=int(found["amount"]), per=found["per"] or "", where=field.where
    )


def read_contracts(field: Field, specification: Plan | None) -> list[Contract]:
    """An entry of `contract` gives one for each of its targets."""
    kernels = [kernel.name for kernel in specification.kernels] if specification else []
    required = ["target"]
    if len(kernels) != 1:
        required.append("kernel")
    section = field.mapping(["kernel", "target", "refused", *CONTRACT_FACTS], required)

    kernel = section["kernel"].choice(kernels) if "kernel" in section else kernels[0]
    facts = {key: [item.text() for item in section.one_or_more(key)] for key in CONTRACT_FACTS if key in section}
    refused = "refused" in section and bool(section["refused"].bits(BOOL))
    return [
        Contract(kernel=kernel, target=target.text(), where=field.where, refused=refused, facts=facts)
        for target in section.one_or_more("target")
    ]
