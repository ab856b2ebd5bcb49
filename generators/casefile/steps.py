"""Reads `args`, `inputs` and `steps` into a launch plan."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from lanediff.reference.errors import suggest
from lanediff.reference.language.parser import dim3
from lanediff.reference.launch import plan as p
from lanediff.reference.launch.code import Code, Dim3, Param, Role
from lanediff.reference.types import Type

from .case import Answer
from .data import elements_from, read_buffer, read_data, read_scalar
from .fields import Field
from .hosts import read_host

MAX_ACTIONS = 100_000  # with windows unrolled
STEP_KEYS = {
    "launch": ("lanes", "groups", "args"),
    "upload": (),
    "read": (),
    "repeat": ("until_clear", "steps"),
}


def _check_bytes(total: int, field: Field, what: str) -> None:
    if total > p.MAX_BUFFER_BYTES:
        raise field.error(f"the {what} come to over {p.MAX_BUFFER_BYTES:,} bytes", "make them smaller.")


class Arguments:
    """The named buffers and scalars of a case. Each is built when first used, by the type that use gives it."""

    def __init__(self, case: Field, spec: Mapping[str, Field]) -> None:
        self.case, self.inputs = spec.get("args", case), spec.get("inputs")
        self.fields = spec["args"].mapping() if "args" in spec else {}
        self.generated: dict[str, Any] = {}
        self.buffers: dict[str, p.Buffer] = {}
        self.scalars: dict[str, Any] = {}
        if self.inputs:
            made = read_host(self.inputs)()
            if not isinstance(made, Mapping):
                raise self.inputs.error("the `inputs` function gave no mapping", "return a dict of arrays and numbers.")
            self.generated = {name: value for name, value in made.items() if name not in self.fields}

    def _missing(self, name: str, user: Field | None) -> Exception:
        unused = {key: field for key, field in self.fields.items() if key not in self.buffers | self.scalars}
        hint = suggest(name, unused)
        fix = f"add `{name}:` under `args`" + (f"; {hint}" if hint.startswith("did") else ".")
        return (user or self.case).error(f"nothing in `args` is called `{name}`", fix)

    def check_counts(self, sizes: Mapping[str, int]) -> None:
        """Refuses buffers that state too large a `count` before any is built. `sizes` has the known element sizes."""
        total = 0
        for name, field in self.fields.items():
            if count := field.is_mapping and field.mapping().get("count"):
                size = sizes.get(name, 1)
                total += count.integer(0, p.MAX_BUFFER_BYTES // size) * size
                _check_bytes(total, field, "buffers")

    def buffer(self, name: str, kind: Type | None = None, user: Field | None = None) -> p.Buffer:
        if name not in self.buffers:
            if name not in self.fields and name not in self.generated:
                raise self._missing(name, user)
            field = self.fields.get(name) or self.inputs or self.case
            declared = field.mapping().get("type") if field.is_mapping and name in self.fields else None
            if not (kind := kind or (declared.type() if declared else None)):
                raise field.error(f"no kernel takes `{name}`, so it has no type", "pass it to one, or add `type:`.")
            if name in self.fields:
                self.buffers[name] = read_buffer(field, kind)
            else:
                self.buffers[name] = p.Buffer(kind, elements_from(self.generated[name], kind, field, f"`{name}`"))
            _check_bytes(sum(buffer.data.nbytes for buffer in self.buffers.values()), field, "buffers")
        if kind and self.buffers[name].type is not kind:
            message = f"`{name}` holds {self.buffers[name].type} for one kernel and {kind} for another"
            raise (user or self.case).error(message, "declare it alike in both, and cast or bitcast its elements.")
        return self.buffers[name]

    def scalar(self, name: str, kind: Type, user: Field | None = None) -> Any:
        if name in self.fields:
            value = read_scalar(self.fields[name], kind)
        elif name in self.generated and self.inputs:
            elements = elements_from(self.generated[name], kind, self.inputs, f"`{name}`")
            if len(elements) != 1:
                raise self.inputs.error(f"`{name}` is a scalar, and the function gave an array", "return one number.")
            value = elements.view(kind.dtype)[0]
        else:
            raise self._missing(name, user)
        self.scalars[name] = value
        return value

    def check_all_used(self, params: list[str]) -> None:
        for name, field in self.fields.items():
            if name not in self.buffers and name not in self.scalars:
                overridden = "every launch gives that parameter another value, so remove this one."
                raise field.key_error(
                    f"no kernel takes `{name}`", overridden if name in params else suggest(name, params)
                )


def read_groups(step: Field, spec: Mapping[str, Field], kernel: Code) -> Dim3:
    if ("lanes" in spec) == ("groups" in spec):
        raise step.error("a launch needs either `lanes` or `groups`", "write `lanes: 256`, or `groups: [x, y, z]`.")
    if "lanes" in spec:
        return p.groups_for(spec["lanes"].integer(1, p.MAX_LANES), kernel)
    extents = spec["groups"].one_or_more()
    if not 1 <= len(extents) <= 3:
        raise spec["groups"].error("`groups` has one to three numbers", "write `groups: [x, y, z]`.")
    groups = dim3([extent.integer(1, limit) for extent, limit in zip(extents, p.MAX_GROUPS, strict=False)])
    if math.prod(groups) * kernel.group_size > p.MAX_LANES:
        raise spec["groups"].error(f"this launch has over {p.MAX_LANES:,} lanes", "use fewer workgroups.")
    return groups


class Steps:
    def __init__(self, kernels: Mapping[str, Code], arguments: Arguments) -> None:
        self.kernels, self.arguments, self.uploaded = kernels, arguments, 0
        arguments.check_counts({param.name: param.type.size for x in kernels.values() for param in x.params})
        self.answers: dict[int, tuple[Field, str, int, Any]] = {}  # by the id of the span that they are for

    def single(self, case: Field, spec: Mapping[str, Field]) -> p.Plan:
        kernel, *others = self.kernels.values()
        if others:
            raise case.error("the program has several kernels", "say how they run with `steps:`.")
        launch = self._launch(case, kernel, read_groups(case, spec, kernel), {})
        for param in kernel.params:
            blank = param.role is not Role.SCALAR and self.arguments.buffers[param.name].blank
            if param.role is not Role.SCALAR and blank != (param.role is Role.OUT):
                field = self.arguments.fields.get(param.name, case)
                fix = "give it data, such as `fill: 0`." if blank else "give it only a `count`, or declare it InOut."
                raise field.error(f"`{param.name}` is {param.role}, and has {'no ' * blank}data", fix)
        return p.Plan(self.arguments.buffers, (launch,))

    def sequence(self, steps: Field) -> tuple[p.Plan, list[Answer]]:
        # Launches come first, because they give the buffers their types.
        self._launches: dict[str, p.Launch] = {}
        self._read_launches(steps, "")
        plan = p.Plan(self.arguments.buffers, self._steps(steps, "")[0])
        if not self._launches:
            raise steps.error("no step launches a kernel", "add `- launch: name`.")
        spans = [span for _, span in plan.spans()]
        _check_bytes(sum(span.count * plan.buffers[span.buffer].type.size for span in spans), steps, "reads")
        known = [(at, self.answers.get(id(span))) for at, span in enumerate(spans)]
        return plan, [Answer(*x[1:], "`expect`", x[0].where, at) for at, x in known if x]

    def _parts(self, steps: Field, path: str) -> list[tuple[str, str, Field, dict[str, Field]]]:
        parts = []
        for number, step in enumerate(steps.items()):
            kinds = [key for key in step.mapping() if key in STEP_KEYS] or list(STEP_KEYS)
            spec = step.mapping(
                [*(kinds[:1] if len(kinds) < len(STEP_KEYS) else kinds), *STEP_KEYS[kinds[0]]], kinds[:1]
            )
            parts.append((f"{path}/{number}", kinds[0], step, spec))
        return parts

    def _read_launches(self, steps: Field, path: str) -> None:
        for key, kind, step, spec in self._parts(steps, path):
            if kind == "launch":
                kernel = self.kernels[spec["launch"].choice(self.kernels)]
                given = spec["args"].mapping([param.name for param in kernel.params]) if "args" in spec else {}
                self._launches[key] = self._launch(step, kernel, read_groups(step, spec, kernel), given, step)
            elif kind == "repeat":
                self._read_launches(step.mapping(required=["steps"])["steps"], key)

    def _launch(
        self, step: Field, kernel: Code, groups: Dim3, given: Mapping[str, Field], user: Field | None = None
    ) -> p.Launch:
        launch = p.Launch(kernel, groups, {x.name: self._argument(x, given.get(x.name), user) for x in kernel.params})
        names = list(launch.buffers.values())
        if twice := [name for name in launch.written if names.count(name) > 1]:
            raise step.error(f"`{twice[0]}` is passed twice to a kernel that writes it", "pass it once, as InOut.")
        return launch

    def _argument(self, param: Param, given: Field | None, user: Field | None) -> Any:
        arguments = self.arguments
        name = given.text() if given else param.name
        if param.role is not Role.SCALAR:
            arguments.buffer(name, param.type, given or user)
            return p.Pointer(name)
        if given and name not in arguments.fields and name not in arguments.generated:
            return read_scalar(given, param.type)
        return arguments.scalar(name, param.type, user)

    def _steps(self, steps: Field, path: str) -> tuple[tuple[p.Step, ...], int]:
        """Also counts the actions that they unroll to."""
        result: list[p.Step] = []
        unrolled = 0
        for key, kind, step, spec in self._parts(steps, path):
            if kind == "launch":
                result.append(self._launches[key])
            elif kind == "upload":
                result += [self._upload(name, field) for name, field in spec["upload"].mapping().items()]
            elif kind == "read":
                result.append(self._read(spec["read"]))
            else:
                times, (inner, each) = spec["repeat"].integer(1, MAX_ACTIONS), self._steps(spec["steps"], key)
                flag = spec.get("until_clear")
                result.append(p.Window(times, inner, self._span(flag.text(), flag, {}) if flag else None))
                unrolled += times * (each + 1)
            if unrolled + len(result) > MAX_ACTIONS:
                raise step.error(f"the sequence has over {MAX_ACTIONS:,} steps once unrolled", "repeat less.")
        return tuple(result), unrolled + len(result)

    def _upload(self, name: str, field: Field) -> p.Upload:
        buffer = self.arguments.buffer(name, user=field)
        start, data = read_data(field, buffer.type, len(buffer.data))
        self.uploaded += data.nbytes
        _check_bytes(self.uploaded, field, "uploads")
        return p.Upload(name, data, start)

    def _read(self, field: Field) -> p.Read:
        if not field.is_mapping:
            return p.Read(tuple(self._span(item.text(), item, {}) for item in field.one_or_more()))
        ranges = field.mapping().items()
        return p.Read(
            tuple(self._span(name, item, item.mapping(["start", "count", "expect"])) for name, item in ranges)
        )

    def _span(self, name: str, user: Field, spec: Mapping[str, Field]) -> p.Span:
        buffer = self.arguments.buffer(name, user=user)
        if not (size := len(buffer.data)):
            raise user.error(f"`{name}` is empty", "give it at least one element.")
        start = spec["start"].integer(0, size - 1) if "start" in spec else 0
        span = p.Span(name, start, spec["count"].integer(1, size - start) if "count" in spec else size - start)
        if "expect" in spec:
            offset, data = read_data(spec["expect"], buffer.type, span.count)
            self.answers[id(span)] = (spec["expect"], name, start + offset, data)
        return span
