"""Reads `cuda:`, which names a user's own file, and the launches of its kernels."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from lanediff.reference.errors import LanediffError
from lanediff.reference.launch.code import Dim3, OwnKernel
from lanediff.reference.launch.plan import Argument, Launch, param_for
from lanediff.reference.launch.shapes import (
    MAX_CLUSTER_SIZE,
    MAX_GROUP_SIZE,
    MAX_SHARED,
    WORKGROUP_FIX,
    dim3,
    is_workgroup,
)
from lanediff.reference.launch.signature import (
    UNKNOWN,
    Parameter,
    Signatures,
    Variable,
    bind_names,
    check_tolerance,
)
from lanediff.reference.source import read_source
from lanediff.reference.types import BOOL, Type

from .arguments import Arguments
from .case import Rule
from .fields import Field, Section
from .own_arguments import OwnArguments
from .steps import OWN_LAUNCH_KEYS, read_groups

# Asks a compiler about some entries of a kernel's file.
SignatureReader: TypeAlias = Callable[[OwnKernel, Sequence[str]], Signatures]

FILE_KEYS = ("file", "entry", "include", "define", "flags")


def _read_file(section: Section) -> OwnKernel:
    """With no entry or launch yet."""
    path = section["file"].path()
    shown = section["file"].shown_path()
    return OwnKernel(
        name="",
        workgroup=(1, 1, 1),
        params=(),
        source=read_source(path, shown),
        path=str(path.resolve()),
        includes=tuple(str(folder.path().resolve()) for folder in section.one_or_more("include")),
        defines=tuple(f"{name}={value.text()}" for name, value in section.mapping("define").items()),
        flags=tuple(flag.text() for flag in section.one_or_more("flags")),
    )


def _launched(steps: Field) -> Iterator[str]:
    for step in steps.items():
        if launch := step.find("launch"):
            yield launch.text()
        elif inner := step.find("steps"):
            yield from _launched(inner)


class OwnLauncher:
    """If the file cannot be asked for its signatures, `failure` says why, and its kernels cannot be launched."""

    def __init__(
        self, document: Field, arguments: Arguments, declared: Mapping[str, Type], reader: SignatureReader | None
    ) -> None:
        steps = document.find("steps")
        required = ["file"] if steps else ["file", "entry", "workgroup"]
        self.section = document.mapping()["cuda"].mapping([*FILE_KEYS, *OWN_LAUNCH_KEYS], required)
        self.file = _read_file(self.section)
        self.entry = self.section["entry"].text() if "entry" in self.section else ""
        self.arguments = arguments
        self.failure: LanediffError | None = None
        entries = sorted(set(_launched(steps))) if steps else [self.entry]
        self.signatures = self._signatures(entries, reader)
        self.values = OwnArguments(arguments, self._variables_in_args(), declared)
        self._kernels: dict[OwnKernel, OwnKernel] = {}  # so that equal launches share one

    def _signatures(self, entries: Sequence[str], reader: SignatureReader | None) -> Signatures:
        try:
            if reader and entries:
                return reader(self.file, entries)
        except LanediffError as error:  # the backend's own compiler has the first word
            self.failure = error
            self.file = replace(self.file, unread_signature=error.message)
        return Signatures({})

    def _parameters(self, entry: str) -> tuple[Parameter, ...]:
        unknown = tuple(Parameter(name, UNKNOWN) for name in self.arguments.fields)
        return self.signatures.kernels.get(entry, unknown)

    def _variables_in_args(self) -> dict[str, Variable]:
        """A parameter hides a variable of its name, which is then `::name`."""
        kernels = self.signatures.kernels
        taken = {parameter.name for parameters in kernels.values() for parameter in parameters}
        if len(kernels) == 1 and len(kernels.get(self.entry, ())) == len(self.arguments.names):
            taken.update(self.arguments.names)  # there is one for each parameter, whatever they are called
        known = self.signatures.variables
        names = [name for name in self.arguments.names if name not in taken]
        return {name: known[name.removeprefix("::")] for name in names if name.removeprefix("::") in known}

    def single(self, document: Field) -> Launch:
        return self._launch(self.entry, document, Section())

    def step(self, step: Field, section: Section) -> Launch:
        return self._launch(section["launch"].text(), step, section)

    def _launch(self, entry: str, field: Field, step: Section) -> Launch:
        keys = Section(self.section | step)
        if "workgroup" not in keys:
            raise field.error("this launch has no `workgroup`", "add one here, or under `cuda` for every launch.")
        args = self._args(entry, field, step.get("args"))
        for name, variable in self.values.variables.items():
            self.values.buffer(name, variable.layout, field)
        kernel = replace(
            self.file,
            name=entry,
            workgroup=_workgroup(keys["workgroup"]),
            params=tuple(param_for(name, arg, self.arguments.buffers) for name, arg in args.items()),
            shared_bytes=keys.integer("shared_bytes", 0, MAX_SHARED, default=0),
        )
        kernel = self._kernels.setdefault(kernel, kernel)
        groups = read_groups(field, kernel)
        cluster = _cluster(keys["cluster"], groups) if "cluster" in keys else None
        cooperative = "cooperative" in keys and bool(keys["cooperative"].bits(BOOL))
        return Launch(kernel, groups, args, cluster, cooperative)

    def _args(self, entry: str, user: Field, given: Field | None) -> dict[str, Argument]:
        parameters = self._parameters(entry)
        wanted = [parameter.name for parameter in parameters]
        overrides = _overrides(entry, given, wanted)
        names = wanted
        lacking = [name for name in wanted if name not in overrides and name not in self.arguments]
        offered = [name for name in self.arguments.fields if name not in self.values.variables]
        if lacking and entry == self.entry and (not overrides or len(offered) >= len(wanted)):
            with self.arguments.section.blamed():
                names = bind_names(entry, wanted, offered)
        if given and given.is_mapping:
            given.mapping(allowed=dict.fromkeys([*wanted, *names]))

        layouts = {name: parameter.layout for name, parameter in zip(names, parameters, strict=True)}
        fields = {name: overrides.get(name) or overrides.get(own) for name, own in zip(names, wanted, strict=True)}
        # Buffers come first, since one that is also pointed to from elsewhere takes its type from its parameter.
        args = {}
        for name in sorted(names, key=lambda name: not self.values.is_buffer(name, layouts[name])):
            if field := fields[name]:
                args[name] = self.values.given(field, layouts[name])
            else:
                args[name] = self.values.named(name, layouts[name], user)
        return {name: args[name] for name in names}

    def check_rules(self, compare: Field, rules: Mapping[str, Rule]) -> None:
        for name, rule in rules.items():
            if rule.is_tolerance:
                kind = self.arguments.buffers[name].type
                with compare.blamed():
                    check_tolerance(name, kind, bool(rule.rtol), self.values.targets.get(name, ()), self.signatures)


def _overrides(entry: str, given: Field | None, wanted: Sequence[str]) -> dict[str, Field]:
    """A step's `args` are by name, or are all of them in order."""
    if not given:
        return {}
    if not given.is_list:
        return given.mapping()
    if len(given.items()) != len(wanted):
        message = f"`{entry}` takes {len(wanted)} arguments, and this gives {len(given.items())}"
        raise given.error(message, f"give {', '.join(wanted)}.")
    return dict(zip(wanted, given.items(), strict=True))


def _workgroup(field: Field) -> Dim3:
    sizes = [size.integer(1, MAX_GROUP_SIZE) for size in field.one_or_more()]
    if not is_workgroup(sizes):
        raise field.error("this is not a workgroup that a GPU can launch", WORKGROUP_FIX)
    return dim3(sizes)


def _cluster(field: Field, groups: Dim3) -> Dim3:
    sizes = [size.integer(1, MAX_CLUSTER_SIZE) for size in field.one_or_more()]
    if not 1 <= len(sizes) <= 3 or math.prod(sizes) > MAX_CLUSTER_SIZE:
        raise field.error(f"a cluster has up to {MAX_CLUSTER_SIZE} workgroups", "write `cluster: 2`, or `[x, y, z]`.")
    cluster = dim3(sizes)
    if any(extent % size for extent, size in zip(groups, cluster, strict=True)):
        message = f"{list(groups)} workgroups do not make whole clusters of {list(cluster)}"
        raise field.error(message, "make each extent of `groups` a multiple of the cluster's.")
    return cluster
