"""What is so in an example, as conditions that a rule could have."""

import itertools
import math
from collections.abc import Iterator

from xla_ml.rules.element_types import SIZE_TYPE, holds, is_integer, limits_of
from xla_ml.rules.examples import Example, Known
from xla_ml.rules.terms import CONSTANTS, SIZES, VARIABLES, Term, call, is_along_axis

# Within these, an integer converts exactly, or a sum of two does not overflow.
_LANDMARKS = (2**32 - 1, 2**31 - 1, 2**30 - 1, 2**24, 2**15 - 1, 255)


def facts_of(example: Example) -> list[list[Term]]:
    """In tiers, from those that hold in many places to those that hold in few. So is each tier."""
    values = {Term(n): k for n, k in example.leaves.items() if n in VARIABLES + CONSTANTS}
    values = {term: known for term, known in values.items() if known.type[0] != "c"}
    constants = {t: k for t, k in values.items() if t.head in CONSTANTS and k.is_point}
    orders = [*_orders(values)]
    exact = {t: call("same", t, literal_of(k)) for t, k in constants.items() if _is_whole(k)}
    usual = [fact for t, fact in exact.items() if is_usual(constants[t])]
    sizes = [*_of_sizes(example, values)] if is_along_axis(example.term) else []
    return [
        sorted(orders, key=lambda fact: fact.head == "lt") + usual,
        [*sizes, *_relations(constants), *_bounds(values)],
        [fact for fact in exact.values() if fact not in usual],
    ]


def literal_of(known: Known) -> str:
    if known.type == "pred":
        return "true" if known.low else "false"
    return str(known.low if math.isinf(known.low) else int(known.low))


def is_usual(known: Known) -> bool:
    return known.is_point and abs(known.low) in (0, 1, math.inf)


def _is_whole(known: Known) -> bool:
    return holds(known.type, known.low) and (math.isinf(known.low) or known.low % 1 == 0)


def _order(a: Term, of_a: Known, b: Term, of_b: Known) -> Iterator[Term]:
    if of_a.may_be_nan or of_b.may_be_nan:
        if of_a.high <= of_b.low:
            yield call("not", call("lt", b, a))
    elif of_a.high <= of_b.low:
        yield call("le", a, b)
        if of_a.high < of_b.low:
            yield call("lt", a, b)


def _orders(values: dict[Term, Known]) -> Iterator[Term]:
    for (a, of_a), (b, of_b) in itertools.permutations(values.items(), 2):
        if of_a.type == of_b.type != "pred":
            yield from _order(a, of_a, b, of_b)
    for term, known in values.items():
        if known.type == "pred":
            if known.is_point and term.head in VARIABLES:
                yield term if known.low else call("not", term)
        elif not (term.head in CONSTANTS and is_usual(known) and known.low == 0):
            zero = Term("0"), Known(known.type, 0, 0)
            yield from _order(*zero, term, known)
            yield from _order(term, known, *zero)
        if known.type[0] == "f" and not known.may_be_nan and term.head in VARIABLES:
            yield call("le", "-inf", term)
            if math.isfinite(known.high - known.low):
                yield call("is-finite", term)


def _bounds(values: dict[Term, Known]) -> Iterator[Term]:
    for term, known in values.items():
        least, most = limits_of(known.type)
        for mark in (*_LANDMARKS, 1) if is_integer(known.type) else ():
            if known.high <= mark < most:
                yield call("le", term, mark)
            if least < -mark <= known.low:
                yield call("le", -mark, term)


def _relations(constants: dict[Term, Known]) -> Iterator[Term]:
    integers = {term: known for term, known in constants.items() if is_integer(known.type)}
    for a, of_a in integers.items():
        if int(of_a.low) & int(of_a.low) + 1 == 0:
            yield call("eq", call("and", a, call("add", a, 1)), 0)
        if int(of_a.low) & int(of_a.low) - 1 == 0:
            yield call("eq", call("and", a, call("subtract", a, 1)), 0)
        for b, of_b in integers.items():
            if a != b and of_a.type == of_b.type:
                for other, value in (
                    (call("add", a, 1), of_a.low + 1),
                    (call("negate", a), -of_a.low),
                ):
                    if value == of_b.low:
                        yield call("eq", other, b)


def _of_sizes(example: Example, values: dict[Term, Known]) -> Iterator[Term]:
    sizes = {Term(name): known.low for name, known in example.leaves.items() if name in SIZES}
    sizes |= {call("size", term): known.extent for term, known in values.items() if known.extent}
    for (a, of_a), (b, of_b) in itertools.permutations([*sizes.items(), (Term("0"), 0)], 2):
        if of_a <= of_b and not a.is_literal:
            yield call("le", a, b)
    spans = dict(sizes)
    for (a, of_a), (b, of_b) in itertools.permutations(sizes.items(), 2):
        if of_a > of_b > 0:
            spans[call("subtract", a, b)] = of_a - of_b
            for c, of_c in sizes.items():
                if c != a and of_a - of_b == of_c:
                    yield call("eq", call("subtract", a, b), c)
    for term, known in values.items():
        if is_integer(known.type) and not known.extent:
            wide = call(f"to_{SIZE_TYPE}", term)
            yield from (call("le", span, wide) for span, n in spans.items() if n <= known.low)
            yield from (call("le", wide, span) for span, n in spans.items() if known.high <= n)
    yield from (call("le", size, 1) for size, length in sizes.items() if length == 1)
