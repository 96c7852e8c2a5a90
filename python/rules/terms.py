"""The terms of rules, as in select(lt(x, 0), add(x, a), x). docs/rules.md has their language."""

import functools
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from xla_ml.errors import XlaMlError

CONSTANTS, SIZES, VARIABLES = "abcdefgh", "ijklmno", "xyzwvupqrst"
COMPARISONS = ("eq", "ne", "lt", "le")
SHIFTS = ("shift-left", "shift-right-arithmetic", "shift-right-logical")
UNARY = ("abs", "ceil", "floor", "is-finite", "negate", "not", "sign", "to")
ARITHMETIC = ("add", "divide", "maximum", "minimum", "multiply", "remainder", "subtract")
ELEMENTWISE = {
    **dict.fromkeys(UNARY, 1),
    **dict.fromkeys((*ARITHMETIC, "and", "or", "xor", *SHIFTS, *COMPARISONS), 2),
    "clamp": 3,
    "select": 3,
}
# Their operands: an array, a scalar, or a size. A concatenation can have more.
ALONG_AXIS = {
    "concatenate": "AA",
    "dynamic-slice": "A.#",
    "dynamic-update-slice": "AA.",
    "iota": "#",
    "pad": "A.##",
    "slice": "A##",
}
FLAT = ("move", "reshape")
_ARITY = {
    **ELEMENTWISE,
    **{name: len(operands) for name, operands in ALONG_AXIS.items()},
    **dict.fromkeys((*FLAT, "size"), 1),
    "same": 2,
}
_LABELLED = ("to", "iota", "move")
_LITERAL = re.compile(r"-?(\d{1,20}|inf)|true|false", re.ASCII)
_LONGEST_TEXT = 2000
_DEEPEST = 60


class Malformed(XlaMlError):
    """A term or a rule means nothing."""


class Term(NamedTuple):
    head: str
    operands: tuple["Term", ...] = ()

    def __str__(self) -> str:
        return f"{self.head}({', '.join(map(str, self.operands))})" if self.operands else self.head

    @property
    def name(self) -> str:
        return self.head.partition("_")[0]

    @property
    def label(self) -> str:
        """The type of to_T and iota_T, or the number of move_1."""
        return self.head.partition("_")[2]

    @property
    def is_literal(self) -> bool:
        return not self.operands and (len(self.head) > 1 or self.head.isdigit())

    @property
    def value(self) -> int | float:
        """Of a literal."""
        words = {"true": 1, "false": 0, "inf": float("inf"), "-inf": -float("inf")}
        return words[self.head] if self.head in words else int(self.head)

    @property
    def is_fixed(self) -> bool:
        """It has one value everywhere, which is known when compiling."""
        if not self.operands:
            return self.is_literal or self.head not in VARIABLES
        return self.head == "size" or (
            self.name in ELEMENTWISE and all(operand.is_fixed for operand in self.operands)
        )

    @property
    def roles(self) -> str:
        """For each operand, a letter as in ALONG_AXIS."""
        return ALONG_AXIS.get(self.name, "").ljust(len(self.operands), "A")

    def parts(self) -> Iterator["Term"]:
        """Itself, and then those of each operand."""
        yield self
        for operand in self.operands:
            yield from operand.parts()

    def names(self) -> list[str]:
        """Of its variables, constants, sizes and types, as they first appear."""
        found = (
            part.label if part.name in ("to", "iota") else "" if part.operands else part.head
            for part in self.parts()
        )
        return [name for name in dict.fromkeys(found) if len(name) == 1 and name.isalpha()]

    def replacing(self, old: "Term", new: "Term") -> "Term":
        if self == old:
            return new
        return Term(self.head, tuple(operand.replacing(old, new) for operand in self.operands))

    def renamed(self, names: Mapping[str, str]) -> "Term":
        """A leaf may become a literal."""
        head = f"{self.name}_{names[self.label]}" if self.label in names else self.head
        operands = tuple(operand.renamed(names) for operand in self.operands)
        return Term(head if operands else names.get(head, head), operands)


def call(head: str, *operands: Term | str | int) -> Term:
    return Term(head, tuple(o if isinstance(o, Term) else Term(str(o)) for o in operands))


@functools.lru_cache(4096)
def instructions(term: Term) -> frozenset[Term]:
    """Its operations, variables and constants. XLA needs about one instruction for each."""
    found = {term}
    for operand, role in zip(() if term.is_fixed else term.operands, term.roles, strict=False):
        found |= set() if role == "#" else instructions(operand)
    return frozenset(found)


@functools.lru_cache(4096)
def operation_count(term: Term) -> int:
    return sum(bool(part.operands) and not part.is_fixed for part in instructions(term))


def cost(term: Term) -> int:
    return len(instructions(term))


def is_cheaper(term: Term, than: Term) -> bool:
    """It saves an operation, or two of a single one's constants and variables."""
    saved = operation_count(than) - operation_count(term)
    if saved == 0 and operation_count(than) == 1:
        return cost(than) - cost(term) >= 2
    return saved > 0 and cost(term) < cost(than)


def is_along_axis(term: Term) -> bool:
    return any(part.name in ALONG_AXIS for part in term.parts())


def parse(text: str) -> Term:
    if len(text) > _LONGEST_TEXT:
        raise Malformed(f"a term is over {_LONGEST_TEXT} letters long")
    rest = re.findall(r"[(),]|[^(),]+", text.replace(" ", ""))[::-1]

    def take(depth: int) -> Term:
        if depth > _DEEPEST:
            raise Malformed(f"it nests over {_DEEPEST} deep")
        head = rest.pop() if rest else ""
        operands: list[Term] = []
        if rest[-1:] == ["("]:
            while rest and rest[-1] == ("," if operands else "("):
                rest.pop()
                operands.append(take(depth + 1))
            if not rest or rest.pop() != ")":
                raise Malformed("a ) is missing")
        return _checked(Term(head, tuple(operands)))

    try:
        term = take(0)
        if rest:
            raise Malformed(f"{''.join(reversed(rest))!r} is left over")
    except Malformed as error:
        raise Malformed(f"in {text[:80]!r}: {error}") from None
    return term


def _checked(term: Term) -> Term:
    count = len(term.operands)
    if not count:
        if not _LITERAL.fullmatch(term.head) and not re.fullmatch("[a-z]", term.head):
            raise Malformed(f"expected a letter or a whole number, not {term.head!r}")
    elif term.name not in _ARITY or (term.name in _LABELLED) != bool(term.label):
        raise Malformed(f"there is no operation {term.head!r}")
    elif count != _ARITY[term.name] and not (term.name == "concatenate" and count > 2):
        raise Malformed(f"{term.name} cannot take {count} operands")
    return term
