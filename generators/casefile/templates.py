"""Renders the strings of a case file, keeping track of which line of the user's file each line came from."""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

import jinja2
from jinja2 import nodes

from lanediff.generators.boundaries import boundary_bits
from lanediff.reference.errors import InputError, LanediffError, suggest
from lanediff.reference.language.ops import SIGNATURES, Op
from lanediff.reference.language.printer import literal
from lanediff.reference.source import Source
from lanediff.reference.types import TYPES

from .sandbox import ALLOWANCE, LINE_MARK, Allowance, LimitPassed, Sandbox

_MARK = re.compile(f"{LINE_MARK}(\\d+){LINE_MARK}")


def _spell(op: str, *operands: Any) -> str:
    symbol = SIGNATURES[Op(op)].symbol
    if not symbol:
        return f"{op}({', '.join(map(str, operands))})"
    return f"({symbol}{operands[0]})" if len(operands) == 1 else f"({operands[0]} {symbol} {operands[1]})"


GLOBALS: dict[str, Any] = {
    "types": list(map(str, TYPES)),
    "operations": [
        {
            "name": str(op),
            "operands": row.operands,
            "types": list(map(str, row.types)),
            "result": str(row.result or ""),
            "family": str(row.family),
        }
        for op, row in SIGNATURES.items()
    ],
    "spell": _spell,
    "width": lambda kind: TYPES[kind].bits,
    "boundaries": lambda kind: [literal(TYPES[kind], bits) for bits in boundary_bits(TYPES[kind])],
}


@cache
def _sandbox(folder: str) -> Sandbox:
    sandbox = Sandbox(folder)
    sandbox.globals.update(GLOBALS)
    return sandbox


@lru_cache(maxsize=4096)
def _compiled(text: str, folder: str, is_program: bool) -> tuple[jinja2.Template, bool]:
    """Also says whether the text is a single `{{ expression }}`, whose value then keeps its type."""
    sandbox = _sandbox(folder)
    tree = sandbox.parse(text if is_program else text.strip())
    match tree.body:
        case [nodes.Output(nodes=[only])] if not is_program and not isinstance(only, nodes.TemplateData):
            tree.body = [nodes.Assign(nodes.Name("result", "store", lineno=1), only, lineno=1)]
            return sandbox.from_string(sandbox.metered(tree)), True
    return sandbox.from_string(sandbox.metered(tree, mark_lines=is_program)), False


@contextmanager
def _located(file: str, first_line: int, names: Mapping[str, Any]) -> Iterator[None]:
    token = ALLOWANCE.set(Allowance())
    try:
        yield
    except LanediffError:
        raise
    except Exception as problem:  # a template can raise whatever its operators raise
        frames = [frame for frame in traceback.extract_tb(problem.__traceback__) if frame.filename == "<template>"]
        own_syntax = isinstance(problem, jinja2.TemplateSyntaxError) and not problem.name
        line = getattr(problem, "lineno", 1) if own_syntax else (frames[-1].lineno or 1) if frames else 1
        message, fix = getattr(problem, "message", None) or str(problem), "correct the template."
        if isinstance(problem, jinja2.TemplateNotFound):
            message, fix = f"there is no template `{problem.name}`", "put it in the case file's folder."
        elif isinstance(problem, jinja2.TemplateSyntaxError) and problem.name:
            message += f" ({problem.name}:{problem.lineno})"
        elif missing := re.fullmatch(r"'(.*)' is undefined", message):
            fix = suggest(missing[1], names) if names else "add it to `matrix` or `let`."
        elif isinstance(problem, LimitPassed | OverflowError | RecursionError):
            fix = "loop in the kernel, and make data with `fill`, `random` or a Python function."
        raise InputError(f"in the template: {message}", fix, f"{file}:{first_line + line - 1}") from None
    finally:
        ALLOWANCE.reset(token)


def _text(template: jinja2.Template, names: Mapping[str, Any]) -> str:
    text = template.render(names)
    ALLOWANCE.get().spend(len(text))
    return text


def render_value(text: str, names: Mapping[str, Any], folder: str, file: str, line: int) -> Any:
    with _located(file, line, names):
        template, is_expression = _compiled(text, folder, False)
        if not is_expression:
            return _text(template, names)
        try:
            return _defined(template.make_module(dict(names)).result)  # type: ignore[attr-defined]
        except Exception:
            template.environment.handle_exception()  # as `render` does, to give the traceback the template's lines


def _defined(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _defined(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_defined(item) for item in value]
    return value if isinstance(value, int | float) else str(value)


def render_program(text: str, names: Mapping[str, Any], folder: str, file: str, line: int) -> Source:
    with _located(file, line, names):
        marked = _text(_compiled(text, folder, True)[0], names)
    lines, origins, origin = marked.split("\n"), [], text.count("\n") + 1
    for rendered in reversed(lines):
        origin = int(found[1]) if (found := _MARK.search(rendered)) else origin
        origins.append(line + origin - 1)
    return Source(_MARK.sub("", marked), file, tuple(reversed(origins)))
