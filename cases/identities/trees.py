"""Expression trees for the identities suite: read, flattened into columns, rebuilt, and simplified on the host."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

import lanediff

Words = npt.NDArray[np.uint32]
Columns = Mapping[str, Words]


class Kind(IntEnum):
    """codes.j2 gives the kernels the same numbers, for these and for the actions."""

    VARIABLE = 0
    INTEGER = 1
    BOOLEAN = 2
    FLOAT = 3
    ADD = 4
    SUB = 5
    MUL = 6
    DIV = 7
    MOD = 8
    BIT_AND = 9
    BIT_OR = 10
    XOR = 11
    SHL = 12
    SHR = 13
    AND = 14
    OR = 15


class Action(IntEnum):
    """What takes a node's place."""

    KEEP = 0
    LEFT = 1
    RIGHT = 2
    ZERO = 3


class Leaf(NamedTuple):
    kind: Kind
    value: int  # a literal's bits, or the code of a variable's letter


class Node(NamedTuple):
    kind: Kind
    left: Tree
    right: Tree


Tree = Leaf | Node


class Syntax(NamedTuple):
    symbol: str
    operator: type[ast.AST]


SYNTAX = {
    Kind.ADD: Syntax("+", ast.Add),
    Kind.SUB: Syntax("-", ast.Sub),
    Kind.MUL: Syntax("*", ast.Mult),
    Kind.DIV: Syntax("/", ast.Div),
    Kind.MOD: Syntax("%", ast.Mod),
    Kind.BIT_AND: Syntax("&", ast.BitAnd),
    Kind.BIT_OR: Syntax("|", ast.BitOr),
    Kind.XOR: Syntax("^", ast.BitXor),
    Kind.SHL: Syntax("<<", ast.LShift),
    Kind.SHR: Syntax(">>", ast.RShift),
    Kind.AND: Syntax("and", ast.And),
    Kind.OR: Syntax("or", ast.Or),
}
OPERATORS = {syntax.operator: kind for kind, syntax in SYNTAX.items()}
INTEGER_OPERATORS = [kind for kind in SYNTAX if kind not in (Kind.AND, Kind.OR)]

ZERO = Leaf(Kind.INTEGER, 0)
ONE = Leaf(Kind.INTEGER, 1)
MAX = Leaf(Kind.INTEGER, 0xFFFFFFFF)
FALSE = Leaf(Kind.BOOLEAN, 0)
TRUE = Leaf(Kind.BOOLEAN, 1)
NAMED = {"max": MAX, "false": FALSE, "true": TRUE}
NAMES = {leaf: name for name, leaf in NAMED.items()}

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
    **{(kind, leaf): MIRRORED[action] for (kind, leaf), action in BY_RIGHT.items() if kind in COMMUTING},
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
        case ast.BoolOp():
            tree, *later_operands = map(_tree, node.values)
            for operand in later_operands:
                tree = Node(OPERATORS[type(node.op)], tree, operand)
            return tree
    raise ValueError(f"`{ast.unparse(node)}` is neither a leaf nor a binary operator")


def show(tree: Tree) -> str:
    if isinstance(tree, Node):
        return f"({show(tree.left)} {SYNTAX[tree.kind].symbol} {show(tree.right)})"
    if tree.kind is Kind.VARIABLE:
        return chr(tree.value)
    if tree.kind is Kind.FLOAT:
        return str(np.uint32(tree.value).view(np.float32))
    return NAMES.get(tree, str(tree.value))


def flatten(trees: Sequence[Tree]) -> dict[str, Words]:
    """Children come first, so each tree's root is the last of its rows."""
    kinds: list[int] = []
    lefts: list[int] = []
    rights: list[int] = []

    def add(tree: Tree) -> int:
        """Gives the tree's row. A node holds the rows of its children, and a leaf holds its value on the left."""
        if isinstance(tree, Node):
            left = add(tree.left)
            right = add(tree.right)
        else:
            left = tree.value
            right = 0
        kinds.append(tree.kind)
        lefts.append(left)
        rights.append(right)
        return len(kinds) - 1

    for tree in trees:
        add(tree)
    columns = {"kinds": kinds, "lefts": lefts, "rights": rights}
    return {name: np.array(column, np.uint32) for name, column in columns.items()}


def _applied(action: Action, node: Node) -> Tree:
    return {Action.KEEP: node, Action.LEFT: node.left, Action.RIGHT: node.right, Action.ZERO: ZERO}[action]


def rebuild(columns: Columns, actions: Words | None = None) -> list[Tree]:
    """The tree at each row, after its action and those of the rows below it."""
    trees: list[Tree] = []
    for row, (code, left, right) in enumerate(zip(columns["kinds"], columns["lefts"], columns["rights"], strict=True)):
        kind = Kind(code)
        action = Action.KEEP if actions is None else Action(actions[row])
        if kind in SYNTAX:
            trees.append(_applied(action, Node(kind, trees[left], trees[right])))
        else:
            trees.append(Leaf(kind, int(left)))
    return trees


def action_for(tree: Tree) -> Action:
    if isinstance(tree, Leaf):
        return Action.KEEP
    if isinstance(tree.right, Leaf) and (tree.kind, tree.right) in BY_RIGHT:
        return BY_RIGHT[tree.kind, tree.right]
    if isinstance(tree.left, Leaf) and (tree.kind, tree.left) in BY_LEFT:
        return BY_LEFT[tree.kind, tree.left]
    return Action.KEEP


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
    leaves = [parse("a"), parse("b"), ZERO, ONE, MAX]

    def draw(height: int) -> Tree:
        choice = next(choices)
        if height == 0:
            return leaves[choice % len(leaves)]
        kind = INTEGER_OPERATORS[choice % len(INTEGER_OPERATORS)]
        return Node(kind, draw(height - 1), draw(height - 1))

    return flatten([draw(depth) for _ in range(count)])


def matched(**columns: Words) -> dict[str, list[Action]]:
    """The host model of one pass."""
    return {"actions": [action_for(tree) for tree in rebuild(columns)]}


def _difference(found: Tree, wanted: Tree) -> str | None:
    if found != wanted:
        return f"it gives {show(found)}, not {show(wanted)}"
    return None


def rebuilds_to(actual: Words, expression: str, **columns: Words) -> str | None:
    """Judges actions by the tree that the host rebuilds with them."""
    return _difference(rebuild(columns, actual)[-1], parse(expression))


def at_fixed_point(outputs: Columns, expression: str | None = None, **columns: Words) -> str | None:
    """Judges columns that were rewritten on the device. `expression` is a known answer for the last row."""
    trees = rebuild(outputs)
    if expression is not None:
        known = parse(expression)
        if trees[-1] != known:
            return _difference(trees[-1], known)
    for found, original in zip(trees, rebuild(columns), strict=True):
        if difference := _difference(found, simplified(original)):
            return difference
    return None
