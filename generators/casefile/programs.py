"""Reads the launches of a program in lanediff's language."""

from __future__ import annotations

from collections.abc import Mapping

from lanediff.reference.launch.code import Code, Param, Role
from lanediff.reference.launch.plan import Argument, Launch, Pointer

from .arguments import Arguments
from .data import read_scalar
from .fields import Field, Section
from .steps import OWN_LAUNCH_KEYS, read_groups


class ProgramLauncher:
    def __init__(self, kernels: Mapping[str, Code], arguments: Arguments, is_specification: bool) -> None:
        """`is_specification` says that an own kernel runs in its place, and shares its steps."""
        arguments.check_counts(kernels.values())
        self.kernels = kernels
        self.arguments = arguments
        self.is_specification = is_specification

    def single(self, document: Field) -> Launch:
        if len(self.kernels) > 1:
            raise document.error("the program has several kernels", "say how they run with `steps:`.")
        [kernel] = self.kernels.values()
        groups = read_groups(document, kernel)
        args = {param.name: self._argument(param) for param in kernel.params}
        for param in kernel.params:
            if param.role is not Role.SCALAR:
                self._check_role(param, self.arguments.fields.get(param.name, document))
        return Launch(kernel, groups, args)

    def _check_role(self, param: Param, field: Field) -> None:
        blank = self.arguments.buffers[param.name].blank
        if param.role is Role.OUT and not blank:
            message = f"`{param.name}` is {param.role}, and has data"
            raise field.error(message, "give it only a `count`, or declare it InOut.")
        if param.role is not Role.OUT and blank:
            raise field.error(f"`{param.name}` is {param.role}, and has no data", "give it data, such as `fill: 0`.")

    def step(self, step: Field, section: Section) -> Launch:
        for key in OWN_LAUNCH_KEYS:
            if key in section and not self.is_specification:
                raise section[key].key_error(f"`{key}` is for own kernels", "remove it; a program declares its own.")
        kernel = self.kernels[section["launch"].choice(self.kernels)]
        given = section.mapping("args", allowed=[param.name for param in kernel.params])
        groups = read_groups(step, kernel)
        args = {param.name: self._argument(param, given.get(param.name), step) for param in kernel.params}
        launch = Launch(kernel, groups, args)
        passed = list(launch.buffers.values())
        for name in launch.written:
            if passed.count(name) > 1:
                raise step.error(f"`{name}` is passed twice to a kernel that writes it", "pass it once, as InOut.")
        return launch

    def _argument(self, param: Param, given: Field | None = None, step: Field | None = None) -> Argument:
        """The case's argument of the parameter's name, unless the step has `given` another name or a number."""
        name = given.text() if given else param.name
        if param.role is not Role.SCALAR:
            self.arguments.buffer(name, param.type, user=given or step)
            return Pointer(name)
        if given and name not in self.arguments:
            return read_scalar(given, param.type)
        return self.arguments.scalar(name, param.type, user=step)
