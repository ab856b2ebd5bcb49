"""Jinja that can neither run code nor exhaust the machine.

Jinja's own sandbox keeps a template away from Python's internals, and here it offers only the listed filters and
methods. That alone would still let `'x' * 10**12` or four nested loops take the machine. So a rendering has an
allowance of size and time, and pays from it for every value that it builds and every trip of a loop:

- Before a template is compiled, `_Meter` wraps its loops, literals and output in filters that pay for what passes.
- Calls, operators and filters pay for their results.
- Those that could build something huge in one step first pay what they could build, which is in `GROWTH`.

Each payment also looks at the clock, so no thread or signal is needed to stop a template.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from pathlib import Path

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from jinja2.loaders import split_template_path
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from .allowance import GROWTH, LimitPassed, check_bits, each_paid, format_growth, paid, spend
from .ledger import INCLUDED_TEMPLATES
from .line_marks import marked_alike, marked_in_turn
from .tree import read_text

MAX_TOKENS = 50_000  # within tags, since compiling a template cannot be interrupted

FILTERS = (
    "abs capitalize count d default dictsort first float format indent int items join last length list lower map max "
    "min reject rejectattr replace reverse select selectattr sort string sum title trim unique upper"
)
METHODS = {"items", "keys", "values", "get", "index", "upper", "lower", "startswith", "endswith", "split", "strip"}
FORMATTING_TESTS = ("odd", "even", "divisibleby")  # they apply `%`, which formats a string

_UNMETERED = ImmutableSandboxedEnvironment()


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
        self.filters = {name: _metered_filter(name) for name in FILTERS.split()}
        self.filters |= {"marked": marked_alike, "paid": _paid_filter, "each_paid": _each_paid_filter}
        self.tests = {name: _metered_test(name) for name in self.tests}

    def metered(self, tree: nodes.Template, mark_lines: bool = False) -> nodes.Template:
        _Meter(mark_lines).visit(tree)
        tree.set_environment(self)
        return tree

    def is_safe_attribute(self, obj: object, attr: str, value: object) -> bool:
        is_builtin = isinstance(obj, str | int | float | list | tuple | dict | range | type)
        if is_builtin and attr not in METHODS:
            return False
        return super().is_safe_attribute(obj, attr, value)

    def wrap_str_format(self, value: object) -> None:
        """`str.format` is not among the methods allowed."""

    def call(__self, __context: Context, __obj: object, *args: object, **kwargs: object) -> object:
        return paid(super().call(__context, __obj, *args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: object, right: object) -> object:
        if isinstance(left, int) and isinstance(right, int):
            if operator == "*":
                check_bits(left.bit_length() + right.bit_length())
            elif operator == "**":
                check_bits((left.bit_length() - 1) * right)
        if operator in GROWTH:
            spend(GROWTH[operator](left, right))
        return paid(super().call_binop(context, operator, left, right))


# Jinja runs a filter of constants once, as it compiles, unless the filter asks for the context.


@jinja2.pass_context
def _paid_filter(context: Context, value: object) -> object:
    return paid(value)


@jinja2.pass_context
def _each_paid_filter(context: Context, items: Iterable[object]) -> Iterator[object]:
    return each_paid(items)


def _metered_filter(name: str) -> Callable[..., object]:
    @jinja2.pass_context
    def call(context: Context, value: object, *args: object, **named: object) -> object:
        if name in GROWTH:
            spend(GROWTH[name](value, *args, **named))
        result = _UNMETERED.call_filter(name, value, args, named, context)
        if isinstance(result, Iterator):
            result = list(each_paid(result))
        return paid(result)

    return call


def _metered_test(name: str) -> Callable[..., object]:
    def call(value: object, *args: object, **named: object) -> object:
        # Even a payment of nothing looks at the clock.
        spend(format_growth(value, args, named) if name in FORMATTING_TESTS else 0)
        return _UNMETERED.call_test(name, value, args, named)

    return call


class _TokenCount(Extension):
    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for count, token in enumerate(stream):
            if count > MAX_TOKENS:
                raise LimitPassed(f"the template has more than {MAX_TOKENS:,} tokens")
            if isinstance(token.value, int):
                check_bits(token.value.bit_length())
            yield token


class _Meter(NodeTransformer):
    """Makes a template pay as it runs and, if asked, mark the lines of its output."""

    def __init__(self, mark_lines: bool) -> None:
        self.mark_lines = mark_lines

    def generic_visit(self, node: nodes.Node, *args: object, **kwargs: object) -> nodes.Node:
        marking = self.mark_lines
        if isinstance(node, nodes.Macro | nodes.AssignBlock | nodes.FilterBlock | nodes.CallBlock):
            # Captured output may pass through filters, so it counts as the line that writes it out.
            self.mark_lines = False
        node = super().generic_visit(node)
        self.mark_lines = marking

        if marking and isinstance(node, nodes.TemplateData):
            node.data = marked_in_turn(node.data, node.lineno)
        elif marking and isinstance(node, nodes.Include | nodes.FilterBlock | nodes.CallBlock):
            return _marking(node)
        return _paying(node)


def _marking(node: nodes.Node) -> nodes.Node:
    """The node in a block that marks all its output with its line, and pays for that output."""
    mark = nodes.Filter(None, "marked", [nodes.Const(node.lineno)], [], None, None)
    return nodes.FilterBlock([node], mark, lineno=node.lineno).set_lineno(node.lineno)


def _paying(node: nodes.Node) -> nodes.Node:
    match node:
        case nodes.Include() | nodes.Import() | nodes.FromImport():
            node.template = _filtered(node.template, "paid")
        case nodes.For():
            node.iter = _filtered(node.iter, "each_paid")
        case nodes.Output():
            node.nodes = [_filtered(part, "paid") for part in node.nodes]
        case nodes.Concat():
            node.nodes = [_filtered(part, "paid") for part in node.nodes]
            return _filtered(node, "paid")
        case nodes.List() | nodes.Dict() | nodes.Tuple(ctx="load"):
            return _filtered(node, "paid")
    return node


def _filtered(node: nodes.Node, name: str) -> nodes.Expr:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


class _Loader(jinja2.BaseLoader):
    """Included and imported templates are metered too."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def load(
        self, environment: jinja2.Environment, name: str, globals: MutableMapping[str, object] | None = None
    ) -> jinja2.Template:
        assert isinstance(environment, Sandbox)
        tree = environment.parse(self._text(name), name=name, filename=name)
        code = environment.compile(environment.metered(tree), name=name, filename=name)
        return environment.template_class.from_code(environment, code, globals or {})

    def _text(self, template: str) -> str:
        path = Path(self.folder, *split_template_path(template))
        INCLUDED_TEMPLATES.note(path)
        if not os.path.isfile(path):
            raise jinja2.TemplateNotFound(template)
        return read_text(path, template)
