"""One kernel with its launch and its data: what the fuzzer makes and the reducer shrinks."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from lanediff.generators.casefile.case import Case, Rule
from lanediff.reference.language import nodes as n
from lanediff.reference.language.parser import parse_kernel
from lanediff.reference.language.printer import print_kernel
from lanediff.reference.launch.code import Dim3
from lanediff.reference.launch.plan import Buffer, Plan, single_launch

Value: TypeAlias = Buffer | np.generic


@dataclass(frozen=True)
class Program:
    kernel: n.Kernel
    groups: Dim3
    args: Mapping[str, Value]  # by parameter
    rules: Mapping[str, Rule] = field(default_factory=dict)

    @property
    def lanes(self) -> int:
        return math.prod(self.groups) * self.kernel.group_size

    @property
    def is_linear(self) -> bool:
        """Whether all its lanes lie along x."""
        return self.kernel.workgroup[0] * self.groups[0] == self.lanes

    @property
    def names(self) -> set[str]:
        """Those that a new parameter must avoid."""
        in_body = {node.name for node in self.kernel.nodes if hasattr(node, "name")}
        return in_body.union(self.kernel.declared)

    @property
    def statements(self) -> int:
        return len([node for node in self.kernel.nodes if isinstance(node, n.Stmt)])

    @property
    def plan(self) -> Plan:
        return single_launch(self.kernel, self.groups, self.args)

    def case(self, case_id: str = "program") -> Case:
        plan = self.plan
        return Case(id=case_id, subject=plan, specification=plan, rules=self.rules)

    def with_body(self, body: n.Block) -> Program:
        return replace(self, kernel=replace(self.kernel, body=body))

    def with_argument(self, name: str, value: Value) -> Program:
        return replace(self, args={**self.args, name: value})

    def with_source(self) -> Program:
        """Printed and parsed again, which gives it line numbers. Raises InputError if it is not well formed."""
        return replace(self, kernel=parse_kernel(print_kernel(self.kernel)))
