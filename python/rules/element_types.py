"""The element types that rules can be about, and which type each part of a term has."""

import math
from collections.abc import Iterable, Mapping

from xla_ml.rules.terms import ALONG_AXIS, COMPARISONS, SHIFTS, SIZES, Malformed, Term

TYPES = ("pred", "s8", "s16", "s32", "s64", "u8", "u16", "u32", "u64", "f32", "f64", "c64", "c128")
SIZE_TYPE = "s64"
_TESTS = (*COMPARISONS, "is-finite", "same")
_LOGIC = ("and", "or", "xor", "not")

# The type of each name in a term.
Typing = Mapping[str, str]


def width_of(type_: str) -> int:
    return 1 if type_ == "pred" else int(type_[1:])


def is_integer(type_: str) -> bool:
    return type_[0] in "su"


def limits_of(type_: str) -> tuple[int | float, int | float]:
    if type_[0] in "fc":
        return -math.inf, math.inf
    least = -(1 << width_of(type_) - 1) if type_[0] == "s" else 0
    return least, least + (1 << width_of(type_)) - 1


def holds(type_: str, value: int | float) -> bool:
    """Whether a literal of that value has that type."""
    if type_[0] == "f":
        return math.isinf(value) or abs(value) <= 1 << 24
    least, most = limits_of(type_)
    return type_[0] != "c" and least <= value <= most


def type_of(term: Term, typing: Typing) -> str | None:
    """None for a term of literals alone, which takes the type that its user needs."""
    if term.is_literal:
        return "pred" if term.head in ("true", "false") else None
    if term.head in SIZES or term.head == "size":
        return SIZE_TYPE
    if not term.operands or term.name in ("to", "iota"):
        name = term.label or term.head
        if name not in typing and name not in TYPES:
            raise Malformed(f"{name} has no type")
        return typing.get(name, name)
    if term.name in _TESTS:
        return "pred"
    return next(filter(None, (type_of(operand, typing) for operand in _alike(term))), None)


def operand_types(term: Term, type_: str, typing: Typing) -> list[str]:
    """Of an operation whose result has `type_`."""
    if type_of(term, typing) not in (None, type_):
        raise Malformed(f"{term} is {type_of(term, typing)}, where {type_} is needed")
    own = [type_of(operand, typing) for operand in term.operands]
    if term.name in (*_TESTS, "to", "size"):
        found = [next(filter(None, own), "")] * len(own)
    else:
        found = [SIZE_TYPE if role == "#" else type_ for role in term.roles]
    if term.name == "select":
        found[0] = "pred"
    if term.name.startswith("dynamic"):
        start = term.roles.index(".")
        found[start] = own[start] or SIZE_TYPE
        if not is_integer(found[start]):
            raise Malformed(f"the start of {term} is no integer")
    if not all(found):
        raise Malformed(f"nothing in {term} tells the type of its literals")
    if found and not takes(term.name, found[0] if term.name in _TESTS else type_):
        raise Malformed(f"{term.name} does not take {found[0]}")
    return found


def takes(name: str, type_: str) -> bool:
    if name in ("select", "to", "eq", "ne", "same", "size", "move", "reshape"):
        return True
    if name in ALONG_AXIS:
        return name != "iota" or type_[0] in "suf"
    if name in _LOGIC:
        return type_[0] in "psu"
    if name in SHIFTS:
        return is_integer(type_)
    if name in ("is-finite", "floor", "ceil"):
        return type_[0] == "f"
    if name in ("abs", "sign"):
        return type_[0] in "sf"
    return type_[0] in ("sufc" if name in ("add", "subtract", "multiply", "divide") else "suf")


def type_classes(pattern: Term, replacement: Term, conditions: Iterable[Term]) -> list[list[str]]:
    """The names of a rule, in groups that must share a type."""
    groups = {name: [name] for name in pattern.names() if name not in SIZES}

    def join(*names: str | None) -> str | None:
        known = [name for name in names if name in groups]
        joined = [name for name in groups if any(name in groups[other] for other in known)]
        groups.update(dict.fromkeys(joined, joined))
        return known[0] if known else None

    def visit(term: Term) -> str | None:
        found = {operand: visit(operand) for operand in term.operands}
        if not term.operands or term.name in ("to", "iota"):
            return term.label or term.head
        shared = join(*(found[operand] for operand in _alike(term)))
        return None if term.name in (*_TESTS, "size") else shared

    join(visit(pattern), visit(replacement))
    for condition in conditions:
        visit(condition)
    return [group for name, group in groups.items() if group[0] == name]


def _alike(term: Term) -> tuple[Term, ...]:
    """The operands that have one type."""
    if term.name == "select":
        return term.operands[1:]
    shared = "A." if term.name == "pad" else "A"
    return tuple(o for o, role in zip(term.operands, term.roles, strict=True) if role in shared)
