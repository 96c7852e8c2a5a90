"""An example as the model reads it, and a replacement as it writes it.

Both are in prefix order. The model writes an operation, a literal, or a place in the example, which
stands for the whole subterm there.
"""

import string
from collections.abc import Iterator, Sequence

import numpy as np

from xla_ml.rules.element_types import TYPES
from xla_ml.rules.examples import Example, Known
from xla_ml.rules.facts import facts_of, is_usual, literal_of
from xla_ml.rules.terms import ALONG_AXIS, ELEMENTWISE, Term

MOST_PLACES = 64
MOST_STEPS = 14
_LITERALS = ("0", "1", "-1", "true", "false", "inf", "-inf")
_LABELS = (*"TUVWxyzwpqab", "s64")
_ARITIES = {
    **dict.fromkeys(_LITERALS, 0),
    **{name: arity for name, arity in ELEMENTWISE.items() if name != "to"},
    **{name: len(roles) for name, roles in ALONG_AXIS.items() if name != "iota"},
    **{f"{name}_{label}": 1 for name in ("to", "iota") for label in _LABELS},
    **{f"move_{number}": 1 for number in range(1, 5)},
    "reshape": 1,
    "size": 1,
}
# Each with its number of operands. The first fills a sequence up.
WRITTEN = [("", 0), *_ARITIES.items(), ("concatenate", 3), ("concatenate", 4)]
_SIGNS = ("positive", "not negative", "negative", "not positive", "any", "any or NaN")
_READ = ["", "if", *_ARITIES, *string.ascii_lowercase, *TYPES, *_SIGNS]
_READ += [f"{kind} {word}" for kind in ("is", "depth") for word in (*_LITERALS, *range(2, 8))]
READ = {token: number for number, token in enumerate(dict.fromkeys(_READ))}
_STEPS = {step: number for number, step in enumerate(WRITTEN)}
# The head, the depth, and a leaf's type and sign.
CHANNELS = 4


def read(example: Example) -> np.ndarray:
    """A row for each part of the term, and then for the order of its leaves."""
    rows = [*_rows(example.term, example.leaves, 0)]
    for fact in facts_of(example)[0]:
        if fact.head in ("le", "lt") and len(fact.names()) == 2:
            rows += [(part.head, "if", "", "") for part in fact.parts()]
    return np.array([[READ.get(word, 0) for word in row] for row in rows[:MOST_PLACES]], np.int32)


def steps_of(example: Example, replacement: Term) -> list[int] | None:
    """None if the model could not write it."""
    places = [*example.term.parts()][:MOST_PLACES]

    def visit(term: Term) -> Iterator[int | None]:
        if term in places:
            yield len(WRITTEN) + places.index(term)
        else:
            yield _STEPS.get((term.head, len(term.operands)))
            for operand in term.operands:
                yield from visit(operand)

    steps = [*visit(replacement)]
    return [*filter(None, steps)] if all(steps) and len(steps) <= MOST_STEPS else None


def term_of(example: Example, steps: Sequence[int]) -> Term | None:
    """None if the steps are no term."""
    places, rest = [*example.term.parts()], [*steps][::-1]

    def take() -> Term:
        step = rest.pop()
        if step >= len(WRITTEN):
            return places[step - len(WRITTEN)]
        head, arity = WRITTEN[step or len(WRITTEN)]
        return Term(head, tuple(take() for _ in range(arity)))

    try:
        return take()
    except IndexError:
        return None


def _rows(term: Term, leaves: dict[str, Known], depth: int) -> Iterator[tuple[str, ...]]:
    known = leaves.get(term.label or term.head)
    sign = _sign(known) if known and not term.operands else ""
    yield term.head, f"depth {depth}", known.type if known else "", sign
    for operand in term.operands:
        yield from _rows(operand, leaves, depth + 1)


def _sign(known: Known) -> str:
    if is_usual(known):
        return f"is {literal_of(known)}"
    tests = known.low > 0, known.low >= 0, known.high < 0, known.high <= 0, not known.may_be_nan
    return _SIGNS[[*tests, True].index(True)]
