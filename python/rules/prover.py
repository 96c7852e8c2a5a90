"""Proves that a rule's two sides have the same bits, wherever its conditions hold."""

import itertools
import math
from collections.abc import Iterable
from typing import Any

import z3

from xla_ml.rules.element_types import Typing, type_of
from xla_ml.rules.rule import Rule
from xla_ml.rules.smt_arrays import INDEX, Arrays
from xla_ml.rules.terms import (
    ALONG_AXIS,
    CONSTANTS,
    FLAT,
    SIZES,
    VARIABLES,
    Malformed,
    Term,
    is_along_axis,
)

# Z3's own count of its work, which unlike a time is the same on every machine. Under a second.
LEARNING_EFFORT = 1_000_000
_CHECKING_EFFORT = 40 * LEARNING_EFFORT
_MOST_TYPINGS = 1000


class Claim:
    """That two terms are equal under one typing. Making one raises Malformed."""

    def __init__(self, pattern: Term, replacement: Term, typing: Typing) -> None:
        type_ = type_of(pattern, typing)
        if type_ is None or pattern.is_fixed or not pattern.operands:
            raise Malformed('"from" must be an operation on arrays, with a type')
        self._pattern = pattern
        _check_bound(replacement, pattern)
        self._arrays, self._index = Arrays(typing), z3.Const("index", INDEX)
        self._sides = [self._arrays.at(side, type_, self._index) for side in (pattern, replacement)]
        if is_along_axis(pattern):
            length, other = map(self._arrays.length, (pattern, replacement))
            self._arrays.validity += [self._index >= 0, self._index < length]
            self._arrays.validity += [] if other is None else [other == length]
        self._encoded: dict[Term, Any] = {}

    def holds(self, conditions: Iterable[Term], effort: int = LEARNING_EFFORT) -> bool:
        return not self.objection(conditions, effort)

    def objection(self, conditions: Iterable[Term], effort: int) -> str:
        """Empty, if there is a proof."""
        solver = self._solver(conditions, effort)
        solver.add(self._sides[0] != self._sides[1])
        answer = solver.check()
        if answer != z3.sat:
            return "" if answer == z3.unsat else "Z3 found neither a proof nor a counterexample"
        model = solver.model()

        def bits(value: Any) -> str:
            return hex(model.eval(value, model_completion=True).as_long())

        inputs = [
            f"{name} = {' and '.join(map(bits, reads.values()))}"
            for name, reads in self._arrays.reads.items()
        ]
        inputs += [f"{d} = {bits(d())}" for d in model.decls() if d.name() in [*CONSTANTS, *SIZES]]
        return (
            f"with {', '.join(inputs)} it gives {bits(self._sides[1])}, not {bits(self._sides[0])}"
        )

    def can_apply(self, conditions: Iterable[Term]) -> bool:
        return self._solver(conditions, _CHECKING_EFFORT).check() != z3.unsat

    def _solver(self, conditions: Iterable[Term], effort: int) -> Any:
        solver = z3.Solver()
        solver.set("rlimit", effort)
        solver.add(*map(self._condition, conditions))
        solver.add(*self._arrays.validity)
        return solver

    def _condition(self, condition: Term) -> Any:
        """The compiler decides it from bounds, so it holds between any of their elements."""
        if condition not in self._encoded:
            _check_bound(condition, self._pattern)
            if any(part.name in (*ALONG_AXIS, *FLAT) for part in condition.parts()):
                raise Malformed(f"the condition {condition} must be elementwise")
            names = [name for name in condition.names() if name in self._arrays.reads]
            choices = itertools.product(*(self._arrays.reads[name].values() for name in names))
            givens = [dict(zip(names, elements, strict=True)) for elements in choices]
            truths = (self._arrays.at(condition, "pred", self._index, g) == 1 for g in givens)
            self._encoded[condition] = z3.And(*truths)
        return self._encoded[condition]


def objection_to(rule: Rule) -> str:
    """Why the rule cannot be used; empty if it is proved for all its types."""
    names = sorted(name for shared in rule.classes for name in shared.names)
    if names != sorted(name for name in rule.pattern.names() if name not in SIZES):
        return '"types" must list each variable, constant and type of "from" once'
    if math.prod(len(shared.types) for shared in rule.classes) > _MOST_TYPINGS:
        return f"it has over {_MOST_TYPINGS} combinations of types"
    for typing in rule.typings():
        try:
            claim = Claim(rule.pattern, rule.replacement, typing)
            objection = claim.objection(rule.conditions, _CHECKING_EFFORT)
            if not objection and not claim.can_apply(rule.conditions):
                objection = "its conditions or its sizes contradict each other"
        except Malformed as error:
            objection = str(error)
        if objection:
            return f"for {', '.join(f'{n}: {t}' for n, t in typing.items())}, {objection}"
    return ""


def _check_bound(term: Term, pattern: Term) -> None:
    moves = [{part.head for part in t.parts() if part.name == "move"} for t in (term, pattern)]
    if unbound := ({*term.names()} - {*pattern.names()}) | (moves[0] - moves[1]):
        raise Malformed(f'"from" lacks {min(unbound)}')
    for part in term.parts():
        if part.name in (*ALONG_AXIS, "size") and not is_along_axis(pattern):
            raise Malformed(f'"from" has no axis for {part.name}')
        if part.name == "size" and part.operands[0].head not in VARIABLES:
            raise Malformed("size takes a variable")
        if part.name == "same" and not part.operands[1].is_literal:
            raise Malformed("same takes a constant and a literal")
