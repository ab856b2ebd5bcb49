"""Expression trees for the identities suite: read, flattened into columns, rebuilt, and simplified on the host."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from functools import reduce
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

import lanediff

Words = npt.NDArray[np.uint32]
Columns = Mapping[str, Words]

# codes.j2 gives the kernels the same numbers.
Kind = IntEnum("Kind", "VARIABLE INTEGER BOOLEAN FLOAT ADD SUB MUL DIV MOD BIT_AND BIT_OR XOR SHL SHR AND OR", start=0)
Action = IntEnum("Action", "KEEP LEFT RIGHT ZERO", start=0)


class Leaf(NamedTuple):
    kind: Kind
    value: int  # a literal's bits, or the code of a variable's letter


class Node(NamedTuple):
    kind: Kind
    left: Tree
    right: Tree


Tree = Leaf | Node

SYNTAX: dict[Kind, tuple[str, type[ast.AST]]] = {
    Kind.ADD: ("+", ast.Add),
    Kind.SUB: ("-", ast.Sub),
    Kind.MUL: ("*", ast.Mult),
    Kind.DIV: ("/", ast.Div),
    Kind.MOD: ("%", ast.Mod),
    Kind.BIT_AND: ("&", ast.BitAnd),
    Kind.BIT_OR: ("|", ast.BitOr),
    Kind.XOR: ("^", ast.BitXor),
    Kind.SHL: ("<<", ast.LShift),
    Kind.SHR: (">>", ast.RShift),
    Kind.AND: ("and", ast.And),
    Kind.OR: ("or", ast.Or),
}
OPERATORS = {operator: kind for kind, (_, operator) in SYNTAX.items()}
ZERO, ONE, MAX = (Leaf(Kind.INTEGER, value) for value in (0, 1, 0xFFFFFFFF))
FALSE, TRUE = (Leaf(Kind.BOOLEAN, value) for value in (0, 1))
NAMED = {"max": MAX, "false": FALSE, "true": TRUE}

# What becomes of a node, by its operator and the literal on its right. Where both sides match, the right decides.
BY_RIGHT = {
    (Kind.ADD, ZERO): Action.LEFT,
    (Kind.XOR, ZERO): Action.LEFT,
    (Kind.SUB, ZERO): Action.LEFT,
    (Kind.DIV, ONE): Action.LEFT,
    (Kind.MOD, ONE): Action.ZERO,
    (Kind.MUL, ONE): Action.LEFT,
    (Kind.MUL, ZERO): Action.ZERO,
    (Kind.BIT_AND, MAX): Action.LEFT,
    (Kind.BIT_AND, ZERO): Action.ZERO,
    (Kind.BIT_OR, ZERO): Action.LEFT,
    (Kind.BIT_OR, MAX): Action.RIGHT,
    (Kind.SHL, ZERO): Action.LEFT,
    (Kind.SHR, ZERO): Action.LEFT,
    (Kind.AND, TRUE): Action.LEFT,
    (Kind.AND, FALSE): Action.RIGHT,
    (Kind.OR, TRUE): Action.RIGHT,
    (Kind.OR, FALSE): Action.LEFT,
}
COMMUTING = (Kind.ADD, Kind.XOR, Kind.MUL, Kind.BIT_AND, Kind.BIT_OR, Kind.AND, Kind.OR)
MIRRORED = {Action.LEFT: Action.RIGHT, Action.RIGHT: Action.LEFT, Action.ZERO: Action.ZERO}
BY_LEFT = {
    **{key: MIRRORED[action] for key, action in BY_RIGHT.items() if key[0] in COMMUTING},
    (Kind.SHL, ZERO): Action.ZERO,
    (Kind.SHR, ZERO): Action.ZERO,
}


def parse(text: str) -> Tree:
    """Python's syntax, with one-letter variables and the literals `max`, `true` and `false`."""
    return _tree(ast.parse(text, mode="eval").body)


def _tree(node: ast.expr) -> Tree:
    match node:
        case ast.Name(id=name):
            return NAMED.get(name) or Leaf(Kind.VARIABLE, ord(name))
        case ast.Constant(value=int(value)):
            return Leaf(Kind.INTEGER, value)
        case ast.Constant(value=float(value)):
            return Leaf(Kind.FLOAT, int(np.float32(value).view(np.uint32)))
        case ast.BinOp():
            return Node(OPERATORS[type(node.op)], _tree(node.left), _tree(node.right))
        case ast.BoolOp(op=op):
            return reduce(lambda left, right: Node(OPERATORS[type(op)], left, right), map(_tree, node.values))
    raise ValueError(f"`{ast.unparse(node)}` is neither a leaf nor a binary operator")


def show(tree: Tree) -> str:
    if isinstance(tree, Node):
        return f"({show(tree.left)} {SYNTAX[tree.kind][0]} {show(tree.right)})"
    if tree.kind is Kind.VARIABLE:
        return chr(tree.value)
    number = np.uint32(tree.value).view(np.float32) if tree.kind is Kind.FLOAT else tree.value
    return next((name for name, leaf in NAMED.items() if leaf == tree), str(number))


def flatten(trees: Sequence[Tree]) -> dict[str, Words]:
    """Children come first, so each tree's root is the last of its rows."""
    rows: list[tuple[int, int, int]] = []

    def add(tree: Tree) -> int:
        rows.append((tree.kind, add(tree.left), add(tree.right)) if isinstance(tree, Node) else (*tree, 0))
        return len(rows) - 1

    for tree in trees:
        add(tree)
    return dict(zip(("kinds", "lefts", "rights"), np.array(rows, np.uint32).T.copy(), strict=True))


def _applied(action: Action, node: Node) -> Tree:
    return {Action.KEEP: node, Action.LEFT: node.left, Action.RIGHT: node.right, Action.ZERO: ZERO}[action]


def rebuild(columns: Columns, actions: Words | None = None) -> list[Tree]:
    """The tree at each row, after its action and those of the rows below it."""
    trees: list[Tree] = []
    for row, (code, left, right) in enumerate(zip(columns["kinds"], columns["lefts"], columns["rights"], strict=True)):
        kind, action = Kind(code), Action.KEEP if actions is None else Action(actions[row])
        trees.append(
            _applied(action, Node(kind, trees[left], trees[right])) if kind in SYNTAX else Leaf(kind, int(left))
        )
    return trees


def action_for(tree: Tree) -> Action:
    if isinstance(tree, Leaf):
        return Action.KEEP
    candidates = (BY_RIGHT, tree.right), (BY_LEFT, tree.left)
    found = (rules.get((tree.kind, side)) for rules, side in candidates if isinstance(side, Leaf))
    return next(filter(None, found), Action.KEEP)


def simplified(tree: Tree) -> Tree:
    """The fixed point, reached in one pass from the leaves up."""
    if isinstance(tree, Leaf):
        return tree
    node = Node(tree.kind, simplified(tree.left), simplified(tree.right))
    return _applied(action_for(node), node)


def flattened(expression: str) -> dict[str, Words]:
    return flatten([parse(expression)])


def every_pair(leaves: Sequence[str]) -> dict[str, Words]:
    """Every operator over every pair of the leaves."""
    pairs = list(itertools.product(map(parse, leaves), repeat=2))
    return flatten([Node(kind, left, right) for kind in SYNTAX for left, right in pairs])


def drawn(count: int, depth: int) -> dict[str, Words]:
    """Full trees of integer operators, with literals at three leaves in five."""
    choices: Iterator[int] = iter(lanediff.random_values("u32", 1, count * 2 ** (depth + 1)).tolist())
    leaves, kinds = [parse("a"), parse("b"), ZERO, ONE, MAX], list(Kind)[Kind.ADD : Kind.AND]

    def draw(height: int) -> Tree:
        choice = next(choices)
        if not height:
            return leaves[choice % len(leaves)]
        return Node(kinds[choice % len(kinds)], draw(height - 1), draw(height - 1))

    return flatten([draw(depth) for _ in range(count)])


def matched(**columns: Words) -> dict[str, list[Action]]:
    """The host model of one pass."""
    return {"actions": [action_for(tree) for tree in rebuild(columns)]}


def _difference(found: Tree, wanted: Tree) -> str | None:
    return None if found == wanted else f"it gives {show(found)}, not {show(wanted)}"


def rebuilds_to(actual: Words, expression: str, **columns: Words) -> str | None:
    """Judges actions by the tree that the host rebuilds with them."""
    return _difference(rebuild(columns, actual)[-1], parse(expression))


def at_fixed_point(outputs: Columns, expression: str | None = None, **columns: Words) -> str | None:
    """Judges columns that were rewritten on the device. `expression` is a known answer for the last row."""
    found, wanted = rebuild(outputs), list(map(simplified, rebuild(columns)))
    if expression is not None:
        found, wanted = [found[-1], *found], [parse(expression), *wanted]
    return next(filter(None, map(_difference, found, wanted)), None)
