"""A vector register is read as the list of its elements, and one of 128 bits as the list of its halves."""

from __future__ import annotations

from .nodes import Group, Name, Operand, Variable, width

SUFFIXES = "xyzw"
COLOURS = "rgba"  # other names for the same elements


def parts_of(register: Variable) -> tuple[int, int]:
    """How many plain registers it is made of, and their width."""
    if register.type == "b128":
        return 2, 64
    return register.elements, width(register.type)


class VectorRegisters:
    """Those of one function."""

    def __init__(self) -> None:
        self._spellings: dict[str, Operand] = {}

    def declare(self, name: str, parts: int) -> list[str]:
        """Gives the plain registers that stand for this one."""
        if parts == 1:
            self._spellings.pop(name, None)
            return [name]
        elements = [f"{name}.{suffix}" for suffix in SUFFIXES[:parts]]
        self._spellings[name] = Group("{", tuple(map(Name, elements)))
        for colour, element in zip(COLOURS, elements, strict=False):
            self._spellings[f"{name}.{colour}"] = Name(element)
        return elements

    def spelt_out(self, operands: tuple[Operand, ...]) -> tuple[Operand, ...]:
        return tuple(map(self._spelt_out, operands)) if self._spellings else operands

    def _spelt_out(self, operand: Operand) -> Operand:
        match operand:
            case Name(name=name):
                return self._spellings.get(name, operand)
            case Group(bracket="{", items=items):
                return Group("{", self.spelt_out(items))
            case Group(bracket=bracket, items=items):
                parts = (x.items if isinstance(x, Group) else (x,) for x in self.spelt_out(items))
                return Group(bracket, tuple(part for several in parts for part in several))
        return operand

    def declare_all(self, formals: list[Variable]) -> list[Variable]:
        """A function's parameters or results, with each vector register as several."""
        plain = []
        for formal in formals:
            if formal.space != "reg":
                plain.append(formal)
                continue
            parts, bits = parts_of(formal)
            kind = formal.type if parts == 1 else f"b{bits}"
            plain += [Variable(name, "reg", kind, bits // 8) for name in self.declare(formal.name, parts)]
        return plain
