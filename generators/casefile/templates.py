"""Renders the strings of a case file, keeping track of which line of the user's file each line came from."""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import NamedTuple

import jinja2
from jinja2 import nodes

from lanediff.generators.boundaries import boundary_bits
from lanediff.reference.errors import InputError, LanediffError, suggest
from lanediff.reference.language.ops import SIGNATURES, Op
from lanediff.reference.language.printer import literal
from lanediff.reference.source import Source
from lanediff.reference.types import ARGUMENT_TYPES, TYPES

from .allowance import ALLOWANCE, Allowance, LimitPassed, spend
from .ledger import INCLUDED_TEMPLATES
from .line_marks import source_of
from .sandbox import Sandbox
from .tree import Native


def _described(op: Op) -> dict[str, Native]:
    signature = SIGNATURES[op]
    return {
        "name": str(op),
        "operands": signature.operands,
        "types": [str(kind) for kind in signature.types],
        "result": str(signature.result or ""),
        "family": str(signature.family),
    }


def _spell(op: str, *operands: object) -> str:
    symbol = SIGNATURES[Op(op)].symbol
    if not symbol:
        return f"{op}({', '.join(map(str, operands))})"
    if len(operands) == 1:
        return f"({symbol}{operands[0]})"
    return f"({operands[0]} {symbol} {operands[1]})"


def _width(kind: str) -> int:
    return ARGUMENT_TYPES[kind].bits


def _boundaries(kind: str) -> list[str]:
    return [literal(TYPES[kind], bits) for bits in boundary_bits(TYPES[kind])]


def _listed_types() -> dict[str, list[str]]:
    from lanediff.reference.ptx.isa.table import listed_types

    return listed_types()


def _matrix_trials() -> list[str]:
    from lanediff.generators.isa.matrices import matrix_trials

    return list(matrix_trials())


# What every template can name.
GLOBALS = {
    "types": list(TYPES),
    "operations": [_described(op) for op in SIGNATURES],
    "spell": _spell,
    "width": _width,
    "boundaries": _boundaries,
    "matrix_trials": _matrix_trials,
    "opcodes": lambda: list(_listed_types()),
    "types_of": lambda opcode: _listed_types()[opcode],
}


def render_value(text: str, names: Mapping[str, Native], folder: str, file: str, line: int) -> Native:
    with _rendering(file, line, names):
        compiled = _compile_value(text, folder)
        if not compiled.is_expression:
            return _text(compiled.template, names)
        try:
            module = compiled.template.make_module(dict(names))
            return _native(vars(module)["result"])
        except Exception:
            # As `render` does, to give the traceback the template's lines.
            compiled.template.environment.handle_exception()


def render_program(text: str, names: Mapping[str, Native], folder: str, file: str, line: int) -> Source:
    with _rendering(file, line, names):
        marked = _text(_compile_program(text, folder), names)
    return source_of(marked, text, file, line)


def _text(template: jinja2.Template, names: Mapping[str, Native]) -> str:
    text = template.render(names)
    spend(len(text))
    return text


def _native(value: object) -> Native:
    """An undefined name within the value raises here, when it is turned to text."""
    if isinstance(value, dict):
        return {str(key): _native(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_native(item) for item in value]
    if isinstance(value, int | float):
        return value
    return str(value)


@cache
def _sandbox(folder: str) -> Sandbox:
    sandbox = Sandbox(folder)
    sandbox.globals.update(GLOBALS)
    return sandbox


class _CompiledValue(NamedTuple):
    template: jinja2.Template
    is_expression: bool  # a single `{{ expression }}` sets `result` and writes nothing, so its value keeps its type


@lru_cache(maxsize=4096)
def _compile_value(text: str, folder: str) -> _CompiledValue:
    sandbox = _sandbox(folder)
    tree = sandbox.parse(text.strip())
    is_expression = False
    match tree.body:
        case [nodes.Output(nodes=[only])] if not isinstance(only, nodes.TemplateData):
            tree.body = [nodes.Assign(nodes.Name("result", "store", lineno=1), only, lineno=1)]
            is_expression = True
    return _CompiledValue(sandbox.from_string(sandbox.metered(tree)), is_expression)


@lru_cache(maxsize=1024)
def _compile_program(text: str, folder: str) -> jinja2.Template:
    sandbox = _sandbox(folder)
    return sandbox.from_string(sandbox.metered(sandbox.parse(text), mark_lines=True))


INCLUDED_TEMPLATES.clearers += [_sandbox.cache_clear, _compile_value.cache_clear, _compile_program.cache_clear]


@contextmanager
def _rendering(file: str, first_line: int, names: Mapping[str, Native]) -> Iterator[None]:
    """Gives a template its allowance, and reports whatever goes wrong at its line of the user's file."""
    token = ALLOWANCE.set(Allowance())
    try:
        yield
    except LanediffError:
        raise
    except Exception as problem:  # a template can raise whatever its operators raise
        message = _message(problem)
        where = f"{file}:{first_line + _template_line(problem) - 1}"
        raise InputError(f"in the template: {message}", _fix(problem, message, names), where) from None
    finally:
        ALLOWANCE.reset(token)


def _template_line(problem: Exception) -> int:
    """Counted within the string that was rendered. For a fault in an included template, it is the including line."""
    if isinstance(problem, jinja2.TemplateSyntaxError) and not problem.name:
        return problem.lineno
    for frame in reversed(traceback.extract_tb(problem.__traceback__)):
        if frame.filename == "<template>":
            return frame.lineno or 1
    return 1


def _message(problem: Exception) -> str:
    if isinstance(problem, jinja2.TemplateNotFound):
        return f"there is no template `{problem.name}`"
    if isinstance(problem, jinja2.TemplateSyntaxError) and problem.name:
        return f"{problem.message} ({problem.name}:{problem.lineno})"
    if isinstance(problem, jinja2.TemplateError) and problem.message:
        return problem.message
    return str(problem)


def _fix(problem: Exception, message: str, names: Mapping[str, Native]) -> str:
    if isinstance(problem, jinja2.TemplateNotFound):
        return "put it in the case file's folder."
    if missing := re.fullmatch(r"'(.*)' is undefined", message):
        return suggest(missing[1], names) if names else "add it to `matrix` or `let`."
    if isinstance(problem, LimitPassed | OverflowError | RecursionError):
        return "loop in the kernel, and make data with `fill`, `random` or a Python function."
    return "correct the template."
