"""How a caller says that a buffer is to be compared."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from typing import Any, TypeAlias

from lanediff.generators.arrays import Bound
from lanediff.generators.casefile.case import Rule
from lanediff.generators.casefile.criteria import NAMED_RULES
from lanediff.reference.errors import InputError, suggest
from lanediff.reference.launch.signature import Signatures, check_tolerance

RULE_KEYS = ("ulp", "rtol", "atol", "unordered")
Compare: TypeAlias = Mapping[str, Mapping[str, Any] | str]  # by the name of an argument


def inputs_are_drawn() -> bool:
    """Hypothesis is sure to find inputs whose answers are all but zero, which is no fault of a tolerance."""
    return "hypothesis" in sys.modules and bool(sys.modules["hypothesis"].currently_in_test_context())


def read_rule(keys: Mapping[str, Any] | str) -> Rule:
    if isinstance(keys, str):
        if keys not in NAMED_RULES:
            raise InputError(f"`{keys}` is not a way to compare", suggest(keys, NAMED_RULES))
        return NAMED_RULES[keys]
    for key in keys:
        if key not in RULE_KEYS:
            raise InputError(f"`{key}` is not a way to compare", suggest(key, RULE_KEYS))
    rule = Rule(**keys)
    if not (0 <= rule.rtol < 1 and 0 <= rule.atol < math.inf and rule.ulp >= 0):
        message = "a tolerance is finite and not negative, and with an `rtol` of 1 or more all zeros would pass"
        raise InputError(message, "pass one such as `rtol=1e-5`.")
    return rule


def require_buffer(name: str, bound: Bound) -> None:
    if name not in bound.places:
        raise InputError(f"`{name}` is not a buffer of this launch", f"use one of: {', '.join(bound.places)}.")


def rules_by_buffer(compare: Compare, bound: Bound, signatures: Signatures) -> dict[str, Rule]:
    rules = {}
    for argument, keys in compare.items():
        require_buffer(argument, bound)
        name = bound.places[argument].buffer
        buffer = bound.buffers[name]
        if name in rules:
            raise InputError("`compare` has two rules for arrays that are one buffer", "keep one of them.")
        rule = read_rule(keys)
        if rule.is_tolerance:
            check_tolerance(name, buffer.type, bool(rule.rtol), bound.targets.get(name, ()), signatures)
        if rule.unordered and (len(buffer.data) % rule.unordered or buffer.lead % (rule.unordered * buffer.type.size)):
            raise InputError(f"`{name}` is not made of whole records of {rule.unordered}", "change `unordered`.")
        rules[name] = rule
    return {name: rule for name, rule in rules.items() if not rule.may_vary}  # `auto` is the default here
