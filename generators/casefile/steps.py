"""Reads a case's one launch, or its `steps`, into a plan. It is the same for code of any kind."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from lanediff.reference.language.parser import dim3
from lanediff.reference.launch.code import Code, Dim3, Param, Role
from lanediff.reference.launch.plan import (
    MAX_GROUPS,
    MAX_LANES,
    Argument,
    Launch,
    Plan,
    Pointer,
    Read,
    Span,
    Step,
    Upload,
    Window,
    groups_for,
)

from .arguments import Arguments, check_bytes
from .case import Answer
from .data import read_part, read_scalar
from .fields import Field, Section

MAX_ACTIONS = 100_000  # with windows unrolled
# Each kind of step, and the other keys that it takes.
STEP_KEYS = {
    "launch": ("lanes", "groups", "args"),
    "upload": (),
    "read": (),
    "repeat": ("until_clear", "steps"),
}


class Planned(NamedTuple):
    plan: Plan
    answers: list[Answer]  # for the ranges that it reads back


def read_plan(document: Field, kernels: Mapping[str, Code], arguments: Arguments) -> Planned:
    arguments.check_counts(kernels.values())
    planner = _Planner(kernels, arguments)
    if steps := document.find("steps"):
        return planner.sequence(steps)
    return Planned(planner.single(document), answers=[])


def _read_groups(step: Field, section: Section, kernel: Code) -> Dim3:
    if len(section.keys() & {"lanes", "groups"}) != 1:
        raise step.error("a launch needs either `lanes` or `groups`", "write `lanes: 256`, or `groups: [x, y, z]`.")
    if "lanes" in section:
        return groups_for(section["lanes"].integer(1, MAX_LANES), kernel)
    field = section["groups"]
    extents = field.one_or_more()
    if not 1 <= len(extents) <= 3:
        raise field.error("`groups` has one to three numbers", "write `groups: [x, y, z]`.")
    groups = dim3([extent.integer(1, limit) for extent, limit in zip(extents, MAX_GROUPS, strict=False)])
    if math.prod(groups) * kernel.group_size > MAX_LANES:
        raise field.error(f"this launch has over {MAX_LANES:,} lanes", "use fewer workgroups.")
    return groups


@dataclass
class _Entry:
    """An item of `steps`. Its launch, and the entries within it, are read before any other step is."""

    field: Field
    section: Section
    launch: Launch | None = None
    inner: tuple[_Entry, ...] = ()


def _read_entry(field: Field) -> _Entry:
    kinds = [key for key in field.mapping() if key in STEP_KEYS]
    if kinds:
        section = field.mapping([kinds[0], *STEP_KEYS[kinds[0]]])
    else:
        # This raises, at a misspelt key if there is one.
        section = field.mapping([*STEP_KEYS, *STEP_KEYS["launch"]], required=["launch"])
    return _Entry(field, section)


class _Block(NamedTuple):
    steps: tuple[Step, ...]
    actions: int  # that they unroll to


class _Planner:
    def __init__(self, kernels: Mapping[str, Code], arguments: Arguments) -> None:
        self.kernels = kernels
        self.arguments = arguments
        self.uploaded_bytes = 0
        self.answers: dict[int, Answer] = {}  # by the `id` of their span, since equal spans may expect different data

    def single(self, document: Field) -> Plan:
        if len(self.kernels) > 1:
            raise document.error("the program has several kernels", "say how they run with `steps:`.")
        [kernel] = self.kernels.values()
        groups = _read_groups(document, document.mapping(), kernel)
        args = {param.name: self._argument(param) for param in kernel.params}
        for param in kernel.params:
            if param.role is not Role.SCALAR:
                self._check_role(param, self.arguments.fields.get(param.name, document))
        return Plan(self.arguments.buffers, (Launch(kernel, groups, args),))

    def _check_role(self, param: Param, field: Field) -> None:
        blank = self.arguments.buffers[param.name].blank
        if param.role is Role.OUT and not blank:
            message = f"`{param.name}` is {param.role}, and has data"
            raise field.error(message, "give it only a `count`, or declare it InOut.")
        if param.role is not Role.OUT and blank:
            raise field.error(f"`{param.name}` is {param.role}, and has no data", "give it data, such as `fill: 0`.")

    def sequence(self, steps: Field) -> Planned:
        # Launches come first, because they give the buffers their types.
        entries = self._with_launches(steps)
        plan = Plan(self.arguments.buffers, self._block(entries).steps)
        if not plan.launches:
            raise steps.error("no step launches a kernel", "add `- launch: name`.")

        read_bytes = 0
        answers = []
        for position, (_, span) in enumerate(plan.spans()):
            read_bytes += span.count * plan.buffers[span.buffer].type.size
            if id(span) in self.answers:
                answers.append(replace(self.answers[id(span)], read=position))
        check_bytes(read_bytes, steps, "reads")
        return Planned(plan, answers)

    def _with_launches(self, steps: Field) -> tuple[_Entry, ...]:
        entries = tuple(map(_read_entry, steps.items()))
        for entry in entries:
            if "launch" in entry.section:
                entry.launch = self._launch(entry.field, entry.section)
            elif "repeat" in entry.section:
                entry.inner = self._with_launches(entry.field.mapping(required=["steps"])["steps"])
        return entries

    def _launch(self, step: Field, section: Section) -> Launch:
        kernel = self.kernels[section["launch"].choice(self.kernels)]
        given = section.mapping("args", allowed=[param.name for param in kernel.params])
        groups = _read_groups(step, section, kernel)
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

    def _block(self, entries: tuple[_Entry, ...]) -> _Block:
        steps: list[Step] = []
        repeated = 0  # the actions within windows
        for entry in entries:
            section = entry.section
            if entry.launch:
                steps.append(entry.launch)
            elif "upload" in section:
                steps += [self._upload(name, field) for name, field in section.mapping("upload").items()]
            elif "read" in section:
                steps.append(self._read(section["read"]))
            else:
                times = section["repeat"].integer(1, MAX_ACTIONS)
                inner = self._block(entry.inner)
                flag = self._whole_span(section["until_clear"]) if "until_clear" in section else None
                steps.append(Window(times, inner.steps, flag))
                repeated += times * (inner.actions + 1)  # and one to clear the flag
            if len(steps) + repeated > MAX_ACTIONS:
                raise entry.field.error(f"the sequence has over {MAX_ACTIONS:,} steps once unrolled", "repeat less.")
        return _Block(tuple(steps), len(steps) + repeated)

    def _upload(self, name: str, field: Field) -> Upload:
        buffer = self.arguments.buffer(name, user=field)
        part = read_part(field, buffer.type, len(buffer.data))
        self.uploaded_bytes += part.data.nbytes
        check_bytes(self.uploaded_bytes, field, "uploads")
        return Upload(name, part.data, part.start)

    def _read(self, field: Field) -> Read:
        if field.is_mapping:
            spans = [self._stated_span(name, item) for name, item in field.mapping().items()]
        else:
            spans = [self._whole_span(item) for item in field.one_or_more()]
        return Read(tuple(spans))

    def _whole_span(self, field: Field) -> Span:
        name = field.text()
        return Span(name, start=0, count=self._length(name, field))

    def _stated_span(self, name: str, field: Field) -> Span:
        section = field.mapping(["start", "count", "expect"])
        length = self._length(name, field)
        start = section.integer("start", 0, length - 1, default=0)
        count = section.integer("count", 1, length - start, default=length - start)
        span = Span(name, start, count)
        if expect := section.get("expect"):
            part = read_part(expect, self.arguments.buffers[name].type, room=count)
            self.answers[id(span)] = Answer(
                buffer=name, start=start + part.start, data=part.data, origin="`expect`", where=expect.where
            )
        return span

    def _length(self, name: str, user: Field) -> int:
        length = len(self.arguments.buffer(name, user=user).data)
        if length == 0:
            raise user.error(f"`{name}` is empty", "give it at least one element.")
        return length
