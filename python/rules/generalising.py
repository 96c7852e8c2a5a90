"""Makes a proved rule of one example and its replacement, as general as the prover allows."""

import contextlib
import dataclasses
import itertools
from collections.abc import Mapping, Sequence

from xla_ml.rules.element_types import TYPES, Typing, type_classes
from xla_ml.rules.examples import Example
from xla_ml.rules.facts import facts_of
from xla_ml.rules.prover import Claim
from xla_ml.rules.rule import Rule, TypeClass
from xla_ml.rules.terms import (
    ALONG_AXIS,
    CONSTANTS,
    FLAT,
    SIZES,
    VARIABLES,
    Malformed,
    Term,
    call,
)

_USUAL_TYPES = ("s32", "s64", "u32", "u64", "f32", "f64", "pred", "c64", "c128")
# Each is a proof, which the tests repeat.
_MOST_TYPINGS = 18


def needed_facts(example: Example, replacement: Term) -> list[Term] | None:
    """Few facts of the example under which the replacement is proved; None if there are none."""
    tiers = facts_of(example)
    exact = {f.operands[0].head: f for tier in tiers for f in tier if f.head == "same"}
    # The prover knows more of an infinity that is written as a literal.
    infinite = {name: f for name, f in exact.items() if f.operands[1].head.endswith("inf")}
    literals = {name: fact.operands[1].head for name, fact in infinite.items()}
    for forced in ({}, literals) if literals else ({},):
        with contextlib.suppress(Malformed):
            claim = Claim(example.term.renamed(forced), replacement.renamed(forced), example.typing)
            free = [[f for f in tier if not forced.keys() & {*f.names()}] for tier in tiers]
            if (facts := _fewest(claim, free)) is not None:
                return facts + [infinite[name] for name in forced]
    return None


def rule_of(example: Example, replacement: Term, facts: Sequence[Term]) -> Rule:
    """For the example's types alone. The caller has yet to prove it in this form."""
    typing, terms = dict(example.typing), [example.term, replacement, *facts]
    for fact in facts:
        if fact.head == "same":
            name, literal = (operand.head for operand in fact.operands)
            terms = _renamed([t for t in terms if t != fact], {name: literal}, typing) or terms
    for fact in facts:
        if fact.head == "le" and fact in terms and call("le", *fact.operands[::-1]) in terms:
            terms = [
                t
                for t in terms
                if t.head != "le" or {*t.operands} != {*fact.operands} or t in terms[:2]
            ]
            terms.append(call("eq", *fact.operands))
    free = [name for name in _free_constants(terms) if name in terms[0].names()]
    letters = {"constant": iter(CONSTANTS), "size": iter(SIZES), "type": iter("TUVW")}
    letters |= {"pred": iter("pqrst"), "variable": iter("xyzwvu")}
    names = {}
    for name in terms[0].names():
        is_variable = name in VARIABLES or name in free
        kind = "size" if name in SIZES else "constant" if name in CONSTANTS else "type"
        kind = kind if not is_variable else "pred" if typing[name] == "pred" else "variable"
        names[name] = next(letters[kind], None) or next(letters["constant"])
    pattern, replacement, *conditions = (term.renamed(names) for term in terms)
    types = {names[name]: typing[name] for name in names}
    groups = type_classes(pattern, replacement, conditions)
    classes = tuple(TypeClass(tuple(group), (types[group[0]],)) for group in groups)
    return Rule(pattern, replacement, tuple(sorted(conditions)), classes)


def widened(rule: Rule, also: Sequence[str] = ()) -> Rule | None:
    """For as many types as it can be proved for, `also` first. None if not even for its own."""
    proved: set[tuple[str, ...]] = set()

    def is_proved(wider: Rule) -> bool:
        typings = [*wider.typings()]
        for typing in typings if len(typings) <= _MOST_TYPINGS else ():
            key = tuple(typing.values())
            if key not in proved and not _applies(wider, typing):
                return False
            proved.add(key)
        return len(typings) <= _MOST_TYPINGS

    if not is_proved(rule):
        return None
    for type_, place in itertools.product(
        dict.fromkeys([*also, *_USUAL_TYPES]), range(len(rule.classes))
    ):
        classes, own = [*rule.classes], rule.classes[place]
        classes[place] = TypeClass(own.names, tuple(t for t in TYPES if t in (*own.types, type_)))
        wider = dataclasses.replace(rule, classes=tuple(classes))
        rule = wider if is_proved(wider) else rule
    return rule


def _applies(rule: Rule, typing: Typing) -> bool:
    try:
        claim = Claim(rule.pattern, rule.replacement, typing)
        return claim.holds(rule.conditions) and claim.can_apply(rule.conditions)
    except Malformed:
        return False


def _fewest(claim: Claim, tiers: Sequence[Sequence[Term]]) -> list[Term] | None:
    prefixes = [
        [fact for tier in tiers[:count] for fact in tier] for count in range(len(tiers) + 1)
    ]
    if not claim.holds(prefixes[-1]):
        return None
    facts = next(prefix for prefix in prefixes if prefix is prefixes[-1] or claim.holds(prefix))

    def thinned(kept: list[Term], doubtful: list[Term]) -> list[Term]:
        """The part of `doubtful` that is needed beside `kept`, with a liking for its first."""
        if claim.holds(kept):
            return []
        if len(doubtful) == 1:
            return doubtful
        first, second = doubtful[: len(doubtful) // 2], doubtful[len(doubtful) // 2 :]
        second = thinned(kept + first, second)
        return thinned(kept + second, first) + second

    return thinned([], facts) if facts else []


def _renamed(terms: Sequence[Term], names: Mapping[str, str], typing: Typing) -> list[Term] | None:
    """None if the literals would then have no type."""
    renamed = [term.renamed(names) for term in terms]
    if any(part.label in names for term in terms for part in term.parts()):
        return None
    try:
        claim = Claim(renamed[0], renamed[1], typing)
    except Malformed:
        return None
    # A fact between two literals is so already.
    kept = [*renamed[:2], *(fact for fact in renamed[2:] if fact.names())]
    return kept if claim.holds(kept[2:]) else None


def _free_constants(terms: Sequence[Term]) -> list[str]:
    """Those that might as well be variables."""
    pattern, replacement, *conditions = terms
    if any(part.name in (*FLAT, *ALONG_AXIS) for part in pattern.parts()):
        return []
    folded = [part for part in replacement.parts() if part.operands and part.is_fixed]
    exact = [fact for fact in conditions if fact.head in ("same", "eq")]
    fixed = {name for term in (*folded, *exact) for name in term.names()}
    return [name for name in CONSTANTS if name not in fixed]
