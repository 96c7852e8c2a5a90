"""The rules that were proved so far, and how examples and their candidates add to them."""

import dataclasses
import multiprocessing
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

from xla_ml.compiler.process import die_with
from xla_ml.cores import available_cores
from xla_ml.progress import track
from xla_ml.rules.examples import Example
from xla_ml.rules.facts import facts_of
from xla_ml.rules.generalising import needed_facts, rule_of, widened
from xla_ml.rules.minimality import is_minimal
from xla_ml.rules.rule import Rule
from xla_ml.rules.terms import CONSTANTS, Term, cost, operation_count

T = TypeVar("T")
R = TypeVar("R")

# An example, with the terms that might replace it.
Candidates = tuple[Example, Sequence[Term]]
# More would tie a rule to the one place where it was found.
_MOST_CONDITIONS = 3


def in_parallel(job: Callable[[T], R], items: Sequence[T], work: str) -> list[R]:
    # A fork would copy TensorFlow's locks without its threads.
    context = multiprocessing.get_context("spawn")
    cores = available_cores()
    with ProcessPoolExecutor(cores, context, die_with, (os.getpid(),)) as pool:
        results = pool.map(job, items, chunksize=1 + len(items) // 500)
        return [*track(results, work, len(items))]


def _beats_xla(example: Example, replacement: Term) -> bool:
    return example.simplified is not None and cost(replacement) < cost(example.simplified)


class Library:
    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self._rules = {(str(rule), rule.classes): rule for rule in rules}

    @property
    def rules(self) -> list[Rule]:
        """In the order in which to try them: the cheapest result first, then the more general."""

        def order(rule: Rule) -> tuple[int, ...]:
            fixed = sum(p.is_literal or p.head in CONSTANTS for p in rule.pattern.parts())
            special = fixed + len(rule.conditions) - len(rule.pattern.names())
            sizes = operation_count(rule.replacement), -operation_count(rule.pattern)
            return *sizes, special, -len([*rule.typings()])

        return sorted(self._rules.values(), key=lambda rule: (order(rule), str(rule)))

    def keep(self, rules: Iterable[Rule]) -> None:
        self._rules = {(str(rule), rule.classes): rule for rule in rules}

    def learn(self, found: Iterable[Candidates], found_by: str) -> int:
        """Returns how many rules that added."""
        alike = defaultdict(list)
        for example, terms in found:
            if better := [term for term in terms if _beats_xla(example, term)]:
                alike[example.term].append((example, better))
        types: dict[str, list[str]] = defaultdict(list)
        narrow: dict[str, Rule] = {}
        known = {text for text, _ in self._rules}
        for proved in in_parallel(_proved, [*alike.values()], "Proving"):
            for rule in proved:
                if str(rule) not in known and len(rule.conditions) <= _MOST_CONDITIONS:
                    narrow.setdefault(str(rule), dataclasses.replace(rule, found_by=found_by))
                    types[str(rule)] += [shared.types[0] for shared in rule.classes]
        jobs = [(rule, types[text]) for text, rule in narrow.items()]
        rules = [rule for rule in in_parallel(_widened, jobs, "Proving for other types") if rule]
        self.keep([*self._rules.values(), *rules])
        return len(rules)


def _proved(alike: Sequence[Candidates]) -> list[Rule]:
    """Of examples with one term. The conditions that were found for one often serve the next."""
    proved = []
    proofs: dict[tuple[Term, str], list[tuple[list[Term], Rule]]] = defaultdict(list)
    for example, terms in alike:
        facts = {fact for tier in facts_of(example) for fact in tier}
        for term in terms:
            if not is_minimal(example, term):
                break
            earlier = proofs[term, str(example.typing)]
            rule = next((rule for needed, rule in earlier if facts.issuperset(needed)), None)
            if rule is None and (needed := needed_facts(example, term)) is not None:
                earlier.append((needed, rule := rule_of(example, term, needed)))
            if rule is not None:
                proved.append(rule)
                break
    return proved


def _widened(job: tuple[Rule, Sequence[str]]) -> Rule | None:
    return widened(*job)
