"""One kernel with its launch and its data: what the fuzzer makes and the reducer shrinks."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from lanediff.generators.casefile.case import Case, Rule
from lanediff.reference.language import nodes as n
from lanediff.reference.language.parser import parse_kernel
from lanediff.reference.language.printer import print_kernel
from lanediff.reference.launch.plan import Plan, single_launch


@dataclass(frozen=True)
class Program:
    kernel: n.Kernel
    groups: n.Dim3
    args: Mapping[str, Any]  # a Buffer or a NumPy scalar for each parameter
    rules: Mapping[str, Rule] = field(default_factory=dict)

    @property
    def lanes(self) -> int:
        return math.prod(self.groups) * self.kernel.group_size

    @property
    def is_linear(self) -> bool:
        return self.kernel.workgroup[0] * self.groups[0] == self.lanes

    @property
    def names(self) -> set[str]:
        """Those that a new parameter must avoid."""
        return {*self.kernel.declared, *(getattr(node, "name", "") for node in self.kernel.nodes)}

    @property
    def statements(self) -> int:
        return sum(isinstance(node, n.Stmt) for node in self.kernel.nodes)

    @property
    def plan(self) -> Plan:
        return single_launch(self.kernel, self.groups, self.args)

    def case(self, case_id: str = "program") -> Case:
        plan = self.plan
        return Case(case_id, plan, plan, rules=self.rules)

    def with_source(self) -> Program:
        """Printed and parsed again, which gives it line numbers. Raises InputError if it is not well formed."""
        return replace(self, kernel=parse_kernel(print_kernel(self.kernel)))
