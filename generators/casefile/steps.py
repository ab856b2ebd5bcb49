"""Reads a case's one launch, or its `steps`, into a plan. It is the same for code of any kind."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from lanediff.reference.launch.code import Code, Dim3
from lanediff.reference.launch.plan import (
    MAX_GROUPS,
    MAX_LANES,
    Launch,
    Plan,
    Read,
    Span,
    Step,
    Upload,
    Window,
    groups_for,
)
from lanediff.reference.launch.shapes import dim3

from .arguments import Arguments, check_bytes
from .case import Answer
from .data import read_part
from .fields import Field, Section

MAX_ACTIONS = 100_000  # with windows unrolled
OWN_LAUNCH_KEYS = ("workgroup", "shared_bytes", "cluster", "cooperative")  # in `cuda`, or in a step
# Each kind of step, and the other keys that it takes.
STEP_KEYS = {
    "launch": ("lanes", "groups", "args", *OWN_LAUNCH_KEYS),
    "upload": (),
    "read": (),
    "repeat": ("until_clear", "steps"),
}


class Planned(NamedTuple):
    plan: Plan
    answers: list[Answer]  # for the ranges that it reads back


class Launcher(Protocol):
    """Reads the launches of one kind of code, and builds the arguments that they use."""

    def single(self, document: Field) -> Launch: ...

    def step(self, step: Field, section: Section) -> Launch: ...


def read_plan(document: Field, launcher: Launcher, arguments: Arguments) -> Planned:
    if steps := document.find("steps"):
        return _Planner(launcher, arguments).sequence(steps)
    launch = launcher.single(document)
    return Planned(Plan(arguments.buffers, (launch,), arguments.aliases), answers=[])


def read_groups(step: Field, kernel: Code) -> Dim3:
    section = step.mapping()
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
    def __init__(self, launcher: Launcher, arguments: Arguments) -> None:
        self.launcher = launcher
        self.arguments = arguments
        self.uploaded_bytes = 0
        self.answers: dict[int, Answer] = {}  # by the `id` of their span, since equal spans may expect different data

    def sequence(self, steps: Field) -> Planned:
        # Launches come first, because they give the buffers their types.
        entries = self._with_launches(steps)
        plan = Plan(self.arguments.buffers, self._block(entries).steps, self.arguments.aliases)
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
                entry.launch = self.launcher.step(entry.field, entry.section)
            elif "repeat" in entry.section:
                entry.inner = self._with_launches(entry.field.mapping(required=["steps"])["steps"])
        return entries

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

    def _copied(self, name: str, user: Field) -> str:
        """The buffer that a copy to or from the host means."""
        name = self.arguments.aliases.get(name, name)
        if self.arguments.buffer(name, user=user).links:
            message = f"`{name}` holds addresses, which differ from one device to another"
            raise user.error(message, "keep what you copy in a buffer of its own.")
        return name

    def _upload(self, name: str, field: Field) -> Upload:
        name = self._copied(name, field)
        buffer = self.arguments.buffers[name]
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
        name = self._copied(field.text(), field)
        return Span(name, start=0, count=self._length(name, field))

    def _stated_span(self, name: str, field: Field) -> Span:
        section = field.mapping(["start", "count", "expect"])
        name = self._copied(name, field)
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
        length = len(self.arguments.buffers[name].data)
        if length == 0:
            raise user.error(f"`{name}` is empty", "give it at least one element.")
        return length
