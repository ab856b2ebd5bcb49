"""Jinja that can neither run code nor exhaust the machine: every value built and every loop trip is paid for."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from jinja2.loaders import split_template_path
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from .tree import read_text

MAX_RENDERED = 1 << 20  # characters of output, and the size of any one value
MAX_SECONDS = 2.0  # of processor time
MAX_WORK = 32 << 20  # the sizes of all values built, added up
MAX_INTEGER_BITS = 4096
MAX_TOKENS = 50_000  # within tags, since compiling a template cannot be interrupted
LINE_MARK = "\x1e"  # with a number and another mark after it, ends a line that came from that line of the template

FILTERS = (
    "abs capitalize count d default dictsort first float format indent int items join last length list lower map max "
    "min reject rejectattr replace reverse select selectattr sort string sum title trim unique upper"
)
METHODS = {"items", "keys", "values", "get", "index", "upper", "lower", "startswith", "endswith", "split", "strip"}


class LimitPassed(Exception):
    pass


@dataclass
class Allowance:
    deadline: float = field(default_factory=lambda: time.thread_time() + MAX_SECONDS)
    work: int = 0

    def spend(self, size: int) -> None:
        self.work += size
        if size > MAX_RENDERED or self.work > MAX_WORK:
            raise LimitPassed(f"the template builds more than {MAX_RENDERED:,} characters or items")
        if time.thread_time() > self.deadline:
            raise LimitPassed(f"the template runs for more than {MAX_SECONDS:g} s")


ALLOWANCE: ContextVar[Allowance] = ContextVar("allowance")


def _check_bits(bits: int) -> None:
    if bits > MAX_INTEGER_BITS:
        raise LimitPassed(f"the template builds a number of more than {MAX_INTEGER_BITS} bits")


def _size(value: Any) -> int:
    total, pending = 0, [value]
    while pending and total <= MAX_RENDERED:
        item = pending.pop()
        if isinstance(item, int):
            _check_bits(item.bit_length())
        total += len(item) if isinstance(item, str | range) else 1
        if isinstance(item, list | tuple | dict):
            total += len(item)
            pending += item.items() if isinstance(item, dict) else item
    return total


def _paid(value: Any) -> Any:
    ALLOWANCE.get().spend(_size(value))
    return value


def _each_paid(items: Iterable[Any]) -> Iterator[Any]:
    return map(_paid, items)


def _format_size(template: Any, *values: Any) -> int:
    if not isinstance(template, str):
        return 0
    return (
        MAX_RENDERED + 1
        if re.search(r"%[^a-zA-Z%]*(\*|\d{4})|\)[^a-zA-Z%)]*\d{4}", template)
        else template.count("%") * _size(values)
    )


def _weight(value: Any) -> int:
    return abs(value) if isinstance(value, int) else _size(value)


# What an operation could build, worked out before it runs.
GROWTH: dict[str, Callable[..., int]] = {
    "*": lambda a, b: 0 if isinstance(a, int | float) and isinstance(b, int | float) else _weight(a) * _weight(b),
    "%": _format_size,
    "format": lambda template, *values, **named: _format_size(str(template), values, named),
    "indent": lambda s, width=4, *rest, **named: (len(str(s).splitlines()) + 1) * _weight(width),
    "join": lambda items, d="", *rest, **named: len(items) * len(str(d)),
    "replace": lambda s, old, new, *rest, **named: str(s).count(str(old)) * len(str(new)),
    "sum": lambda items, attribute=None, start=0: 0 if isinstance(start, int | float) else len(items) * _size(items),
}


def _metered(name: str) -> Callable[..., Any]:
    @jinja2.pass_context
    def call(context: Context, value: Any, *args: Any, **named: Any) -> Any:
        if name in GROWTH:
            ALLOWANCE.get().spend(GROWTH[name](value, *args, **named))
        result = _PLAIN.call_filter(name, value, args, named, context)
        return _paid(list(_each_paid(result)) if isinstance(result, Iterator) else result)

    return call


def _metered_test(name: str) -> Callable[..., Any]:
    def call(value: Any, *args: Any, **named: Any) -> Any:
        # These three apply `%`, which formats a string.
        ALLOWANCE.get().spend(_format_size(value, args, named) if name in ("odd", "even", "divisibleby") else 0)
        return _PLAIN.call_test(name, value, args, named)

    return call


class _TokenCount(Extension):
    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for count, token in enumerate(stream):
            if count > MAX_TOKENS:
                raise LimitPassed(f"the template has more than {MAX_TOKENS:,} tokens")
            if isinstance(token.value, int):
                _check_bits(token.value.bit_length())
            yield token


def _marked(text: str, line: int) -> str:
    ALLOWANCE.get().spend(len(text) + text.count("\n") * len(str(line)))
    return text.replace("\n", f"{LINE_MARK}{line}{LINE_MARK}\n")


_PLAIN = ImmutableSandboxedEnvironment()


class _Meter(NodeTransformer):
    def __init__(self, mark_lines: bool) -> None:
        self.mark_lines = mark_lines

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        # Captured output may pass through filters, so it counts as the line that writes it out.
        marking = self.mark_lines
        self.mark_lines &= not isinstance(node, nodes.Macro | nodes.AssignBlock | nodes.FilterBlock | nodes.CallBlock)
        node = super().generic_visit(node)
        self.mark_lines = marking
        if isinstance(node, nodes.TemplateData) and marking:
            *lines, last = node.data.split("\n")
            node.data = "".join(f"{x}{LINE_MARK}{node.lineno + at}{LINE_MARK}\n" for at, x in enumerate(lines)) + last
        if isinstance(node, nodes.Include | nodes.FilterBlock | nodes.CallBlock) and marking:
            mark = nodes.Filter(None, "marked", [nodes.Const(node.lineno)], [], None, None)
            return nodes.FilterBlock([node], mark, lineno=node.lineno).set_lineno(node.lineno)
        if isinstance(node, nodes.Include | nodes.Import | nodes.FromImport):
            node.template = _filtered(node.template, "paid")
        if isinstance(node, nodes.For):
            node.iter = _filtered(node.iter, "each_paid")
        if isinstance(node, nodes.Output):
            node.nodes = [_filtered(part, "paid") for part in node.nodes]
        if isinstance(node, nodes.Concat):
            node.nodes = [_filtered(part, "paid") for part in node.nodes]
        if isinstance(node, nodes.List | nodes.Dict | nodes.Concat) or (
            isinstance(node, nodes.Tuple) and node.ctx == "load"
        ):
            return _filtered(node, "paid")
        return node


def _filtered(node: nodes.Node, name: str) -> nodes.Expr:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "%", "+"})

    def __init__(self, folder: str) -> None:
        super().__init__(
            loader=_Loader(folder),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            optimized=False,
            extensions=[_TokenCount],
        )
        self.globals = {"range": self.globals["range"], "dict": dict}
        self.filters = {name: _metered(name) for name in FILTERS.split()}
        self.tests = {name: _metered_test(name) for name in self.tests}
        self.filters["marked"] = _marked
        self.filters["paid"] = jinja2.pass_context(lambda context, value: _paid(value))
        self.filters["each_paid"] = jinja2.pass_context(lambda context, items: _each_paid(items))

    def metered(self, tree: nodes.Template, mark_lines: bool = False) -> nodes.Template:
        _Meter(mark_lines).visit(tree)
        tree.set_environment(self)
        return tree

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        builtin = isinstance(obj, str | int | float | list | tuple | dict | range | type)
        return (attr in METHODS or not builtin) and super().is_safe_attribute(obj, attr, value)

    def wrap_str_format(self, value: Any) -> None:
        """`str.format` is not among the methods allowed."""

    def call(__self, __context: Context, __obj: Any, *args: Any, **kwargs: Any) -> Any:
        return _paid(super().call(__context, __obj, *args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int) and operator in ("*", "**"):
            bits = left.bit_length() + right.bit_length() if operator == "*" else (left.bit_length() - 1) * right
            _check_bits(bits)
        if operator in GROWTH:
            ALLOWANCE.get().spend(GROWTH[operator](left, right))
        return _paid(super().call_binop(context, operator, left, right))


class _Loader(jinja2.FileSystemLoader):
    """Included and imported templates are metered too."""

    def get_source(self, environment: jinja2.Environment, template: str) -> tuple[str, str, Callable[[], bool]]:
        path = Path(self.searchpath[0], *split_template_path(template))
        if not os.path.isfile(path):
            raise jinja2.TemplateNotFound(template)
        return read_text(path, template), template, lambda: True

    def load(self, environment: jinja2.Environment, name: str, globals: Any = None) -> jinja2.Template:
        assert isinstance(environment, Sandbox)
        tree = environment.metered(environment.parse(self.get_source(environment, name)[0], name, name))
        return environment.template_class.from_code(environment, environment.compile(tree, name, name), globals or {})
