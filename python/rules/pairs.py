"""What a model learns from: subgraphs, each with a cheaper term that agrees with it on samples."""

import contextlib
import itertools
import random
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xla_ml.rules.element_types import takes
from xla_ml.rules.examples import Example, Known
from xla_ml.rules.facts import facts_of
from xla_ml.rules.prover import Claim
from xla_ml.rules.samples import Samples
from xla_ml.rules.terms import Malformed, Term, call, is_cheaper, operation_count

_INSERTED = ("add", "subtract", "multiply", "divide", "maximum", "and", "or", "negate", "select")
_MOST_OPERATIONS = 7


class Pair(NamedTuple):
    example: Example
    replacement: Term


def screened(job: tuple[Example, Iterable[Term]]) -> list[Term]:
    """Those of the terms that are cheaper than the example, and agree with it on samples."""
    example, terms = job
    cheaper = [term for term in terms if is_cheaper(term, example.term)]
    with contextlib.suppress(Malformed):
        return [*filter(Samples(example).agree, cheaper)] if cheaper else []
    return []


def first_proved(job: tuple[Example, Iterable[Term]]) -> list[Term]:
    """One term that Z3 proves equal to the example, and a cheaper one if it can; or none."""
    example, terms = job
    others = [term for term in terms if term != example.term]
    with contextlib.suppress(Malformed):
        facts = [fact for tier in facts_of(example) for fact in tier]
        agreeing = filter(Samples(example).agree, others) if others else ()
        for term in sorted(agreeing, key=lambda term: not is_cheaper(term, example.term)):
            if Claim(example.term, term, example.typing).holds(facts):
                return [term]
    return []


def stretched(pair: Pair, tries: int) -> list[Pair]:
    """Longer pairs, made by putting one more operation into both sides, where they still agree.

    They reach past the search's two operations.
    """
    draws, found = random.Random(zlib.crc32(str(pair).encode())), [pair]
    for _ in range(tries):
        with contextlib.suppress(Malformed):
            found += _stretched(draws.choice(found), draws)
    return found[1:]


def _stretched(pair: Pair, draws: random.Random) -> list[Pair]:
    example, replacement = pair
    samples, name = Samples(example), example.unused_variable
    news = [part for part in samples.parts(replacement) if part.shape is not None]
    # Around a part that stays, the operation would only be one more to copy.
    kept = {part.term for part in news}
    olds = [p for p in samples.parts(example.term)[1:] if p.term.operands and p.term not in kept]
    if not olds or not name or operation_count(example.term) >= _MOST_OPERATIONS:
        return []
    old, head, is_first = draws.choice(olds), draws.choice(_INSERTED), draws.random() < 0.5
    if not takes(head, old.type) or not isinstance(old.shape, int):
        return []
    known = Known.anything("pred" if head == "select" else old.type, old.shape)
    term = example.term.replacing(old.term, _around(head, old.term, name, is_first))
    longer = example.with_term(term, **{name: known})
    alike = dict.fromkeys(p.term for p in news if (p.type, p.shape) == (old.type, old.shape))
    terms = [replacement.replacing(new, _around(head, new, name, is_first)) for new in alike]
    return [Pair(longer, term) for term in screened((longer, terms))[-1:]]


def _around(head: str, term: Term, name: str, is_first: bool) -> Term:
    if head == "negate":
        return call(head, term)
    operands = (term, Term("0" if head == "select" else name))[:: 1 if is_first else -1]
    return call(head, name, *operands) if head == "select" else call(head, *operands)


class NearestPair:
    """Proposes the replacement of the pair that is most like an example, without learning."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self._pairs = pairs
        traits = [_traits(pair.example) for pair in pairs]
        self._sizes = [*map(len, traits)]
        self._holders: dict[object, list[int]] = {}
        for number, own in enumerate(traits):
            for trait in own:
                self._holders.setdefault(trait, []).append(number)

    def propose(self, example: Example) -> Term:
        traits = _traits(example)
        shared = Counter(number for trait in traits for number in self._holders.get(trait, ()))
        likeness = {
            n: count / (len(traits) + self._sizes[n] - count) for n, count in shared.items()
        }
        return self._pairs[min(likeness, key=lambda n: (-likeness[n], n), default=0)].replacement


def _traits(example: Example) -> set[object]:
    heads = [part.head for part in example.term.parts()]
    return {*enumerate(heads), *itertools.pairwise(heads), *facts_of(example)[0]}
