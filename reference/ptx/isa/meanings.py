"""What a row of the table can say of an instruction.

A row says everything once: the operands that the instruction reads and writes, what it computes, what it does to
memory and in which order and scope, and whom it waits for. The linker, the machine and the checks ask the meaning, and
never look at an opcode. The machine has one way to run each class here.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, StrEnum, auto
from typing import NamedTuple

import numpy as np

from lanediff.reference.ptx.syntax.nodes import width
from lanediff.reference.races import Kind

from .forms import Form, Value

WARP = 32
WARPGROUP = 4 * WARP


class Default(NamedTuple):
    """For a source that an instruction may leave out."""

    position: int
    value: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Meaning:
    results: Sequence[str] = ()  # the types that its first operand receives, if it has any
    sources: Sequence[str] = ()  # the types of the operands that it reads, apart from addresses
    default: Default | None = None
    implied: Sequence[str] = ()  # special registers that are its last sources
    ignored: int = 0  # operands at its end that only hint at something
    takes_vectors: bool = False  # each register in braces is a source or a result of its own
    accumulates: bool = False  # its results are its first sources too
    together: int = 1  # how many neighbouring lanes must run it as one
    through: Sequence[MemoryOperation] = ()  # what it does at each of its addresses

    @property
    def accesses(self) -> Sequence[MemoryOperation]:
        return self.through


class Fusion(Enum):
    """ptxas may fuse a float product into a sum, if neither asks to be rounded."""

    NEVER = auto()
    PRODUCT = auto()
    SUM = auto()
    PASSES_ON = auto()  # a product stays fusable through it


@dataclass(frozen=True, eq=False)
class Computation(Meaning):
    """Each lane's results depend on its own operands alone."""

    compute: Callable[..., Value]  # gives a tuple if there are several results
    approximate: bool = False
    copies: bool = False  # its result is its operand
    fusion: Fusion = Fusion.NEVER
    unspecified: Callable[..., Value] | None = None  # of the operands: the lanes for which the ISA names no result
    unspecified_case: str = ""
    # Of the operands: the lanes that the ISA leaves to the machine. They get a likely result, and are not reported.
    machine_specific: Callable[..., Value] | None = None
    # Of the operands: the lanes where NVIDIA's toolchain departs from the ISA even at -O0. They get the ISA's result.
    disputed: Callable[..., Value] | None = None
    any_nan: bool = False  # where its result is a NaN, the ISA allows any
    # For an approximation, of a result and then the operands: the lanes in which it is within the ISA's error.
    allows: Callable[..., Value] | None = None
    takes_literals: bool = True  # for those of its sources whose types have literals
    immediates: Mapping[int, range] = field(default_factory=dict)  # by position, the sources that cannot be registers
    # Of the operands: for each, the lanes in which it cannot affect the result.
    ignores: Callable[..., Sequence[Value]] | None = None
    bitwise: Sequence[int] = ()  # the operands of which each bit of the result takes at most one bit
    reads_carry: bool = False  # as its last source
    writes_carry: bool = False  # as its last result


class Order(StrEnum):
    WEAK = "weak"
    VOLATILE = "volatile"
    RELAXED = "relaxed"
    ACQUIRE = "acquire"
    RELEASE = "release"
    ACQ_REL = "acq_rel"
    SC = "sc"

    @property
    def acquires(self) -> bool:
        return self in (Order.ACQUIRE, Order.ACQ_REL, Order.SC)

    @property
    def releases(self) -> bool:
        return self in (Order.RELEASE, Order.ACQ_REL, Order.SC)


class Scope(IntEnum):
    """The lanes with which an operation can synchronise. Each includes those before it."""

    NONE = 0
    CTA = 1
    CLUSTER = 2
    GPU = 3
    SYS = 4


@dataclass(frozen=True)
class Update:
    """What an atomic does to a cell."""

    name: str  # where they commute at all, updates of one name commute with each other
    change: Callable[..., Value]  # of the old value and the operands
    change_in_global: Callable[..., Value]
    commutes: bool
    associative: np.ufunc | None = None  # the same change, if NumPy can apply it to many values at once
    on_plain_numbers: bool = False  # whether `change` takes Python's integers too
    replaces: bool = False  # what it leaves does not depend on the old value
    compares: bool = False  # its first operand is a guess at the old value


class Channel(IntEnum):
    """Who makes an access. All but the first go on after their instruction, until something waits for them."""

    LANE = 0
    COPY = 1  # `cp.async`
    BULK_READ = 2  # a bulk copy of a commit group, as it reads its source
    BULK_WRITE = 3  # the same, as it writes
    MATRIX = 4  # a warpgroup's product
    SIGNAL = 5  # a copy that tells an mbarrier when it is done


@dataclass(frozen=True, kw_only=True, eq=False)
class MemoryOperation(Meaning):
    kind: Kind  # READ, WRITE or UPDATE
    type: str
    count: int = 1  # the elements of a vector
    space: str = ""  # empty for a generic address
    order: Order = Order.WEAK
    scope: Scope = Scope.NONE
    coherent: bool = True  # if not, it may miss what this launch writes
    update: Update | None = None
    takes_vectors: bool = True
    remote: bool = False  # its shared address may be in another workgroup of the cluster
    channel: Channel = Channel.LANE
    in_async_proxy: bool = False
    is_mbarrier: bool = False
    # The linker finds these two from what becomes of a strong read's result.
    observes: bool = False  # the lane can act on it
    waits: bool = False  # a loop goes round until it changes

    @property
    def accesses(self) -> Sequence[MemoryOperation]:
        return (self,)

    @property
    def element_size(self) -> int:
        return width(self.type) // 8

    @property
    def size(self) -> int:
        return self.count * self.element_size

    @property
    def watches(self) -> bool:
        """Whether it reads what another lane may legally be changing."""
        return bool(self.results) and self.order is not Order.WEAK


@dataclass(frozen=True, kw_only=True, eq=False)
class Fence(Meaning):
    order: Order
    scope: Scope


@dataclass(frozen=True, kw_only=True, eq=False)
class ProxyFence(Meaning):
    """It shows earlier ordinary writes to the bulk copies and the warpgroup products that come after it."""

    spaces: frozenset[str]


@dataclass(frozen=True, kw_only=True, eq=False)
class Collective(Meaning):
    """It waits for the lanes of its warp that its last operand names, and may exchange values with them."""

    # Takes the members, then each source but the mask, all with a row for each warp.
    compute: Callable[..., tuple[Value, ...]] = lambda *operands: ()
    orders_memory: bool = False
    shuffles: bool = False  # `compute` then gives the lane to read, and whether it is in range


@dataclass(frozen=True, kw_only=True, eq=False)
class ActiveMask(Meaning):
    """It gives the lanes of the warp that happen to run it together."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Hint(Meaning):
    """It changes nothing that a program can see. Its result, if it has one, only serves other hints."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Print(Meaning):
    """A call of `vprintf`, with the generic addresses of a format and of its values."""


class Flow(Enum):
    JUMP = auto()
    JUMP_BY_INDEX = auto()
    CALL = auto()
    RETURN = auto()
    EXIT = auto()
    TRAP = auto()


@dataclass(frozen=True, eq=False)
class Control(Meaning):
    flow: Flow


@dataclass(frozen=True, kw_only=True, eq=False)
class Missing(Meaning):
    """No row has this form. That matters only if a lane reaches it."""


Decoder = Callable[[Form], Meaning]


@dataclass(frozen=True)
class Row:
    opcodes: tuple[str, ...]
    types: str  # a pattern
    decode: Decoder
    modifiers: tuple[str, ...] = ()  # lines, as `listing` describes them
    is_untried: bool = False  # ptxas cannot assemble it for the `isa` suite's architecture and PTX version


ROWS: list[Row] = []


def instruction(opcodes: str, types: str, *modifiers: str, is_untried: bool = False) -> Callable[[Decoder], Decoder]:
    """Adds a row: a function that takes a form's modifiers and gives its meaning, or raises Unknown.

    With lines of `modifiers`, the row has exactly the forms that they list, and the `isa` suite tries them. Without,
    the function alone decides, and the suite needs a case that is written by hand.
    """

    def add_row(decoder: Decoder) -> Decoder:
        ROWS.append(Row(tuple(opcodes.split()), types, decoder, modifiers, is_untried))
        return decoder

    return add_row


def uniform(kind: str, operands: int, compute: Callable[..., Value]) -> Computation:
    """A computation whose operands and result all have one type."""
    return Computation(compute, sources=[kind] * operands, results=[kind])
