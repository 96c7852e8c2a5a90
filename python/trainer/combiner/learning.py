"""The loop: mine, teach, propose, prove, and mine what the rules leave."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import gin

from xla_ml.compiler.messages import Mine, Subject
from xla_ml.farm import Farm
from xla_ml.measure.case import Module
from xla_ml.progress import say
from xla_ml.rules.examples import Example, count_firings, mine
from xla_ml.rules.library import Library, in_parallel
from xla_ml.rules.pairs import Pair, screened, stretched
from xla_ml.rules.rule import Rule, write_proved_rules
from xla_ml.rules.search import search
from xla_ml.rules.terms import Term
from xla_ml.trainer.combiner.model import Model

Round = tuple[int, int, int]


@gin.configurable
@dataclass(frozen=True)
class Mining:
    # Each round's least and most operations, and how many subgraphs it takes. Small ones come
    # first, so that no rule is a longer form of another.
    rounds: Sequence[Round] = ((1, 1, 4000), (2, 2, 4000), (3, 3, 2000), (4, 5, 2000))
    # The same for the last, in which the model proposes.
    proposing: Round = (3, 9, 10_000)
    subgraphs_per_module: int = 600
    # For XLA's simplifier to teach on, and for a report to judge the model on.
    unsimplified: Round = (1, 4, 8000)
    judged_subgraphs: int = 1500
    # So that one term in many types and bounds does not outweigh the others.
    pairs_per_term: int = 4
    stretches_per_pair: int = 16


class Learning:
    """`output` always holds the rules that are proved so far."""

    def __init__(
        self, farm: Farm, modules: Sequence[Module], output: Path, given: Sequence[Rule]
    ) -> None:
        self._farm, self._modules, self._output = farm, modules, output
        self._mining, self._given, self._library = Mining(), given, Library(given)
        self._taught: dict[Term, list[Pair]] = defaultdict(list)
        self.pairs: list[Pair] = []
        self.model = Model()

    def run(self) -> list[Rule]:
        mining = self._mining
        write_proved_rules(self._output, self._library.rules)
        self._teach_xlas_pairs()
        for round_ in mining.rounds:
            self._search(self._mine(round_))
        self._stretch()
        if self.model.fit(self.pairs):
            self._propose(self._mine(mining.proposing))
        else:
            say("No subgraph has a cheaper form for the model to learn from")
        return self._library.rules

    def _mine(self, round_: Round, is_unsimplified: bool = False) -> list[Example]:
        least, most, count = round_
        each = self._mining.subgraphs_per_module
        request = Mine(Subject(Path()), self._output, each, least, most, is_unsimplified)
        return mine(self._farm, self._modules, request, count)

    def _teach_xlas_pairs(self) -> None:
        examples = self._mine(self._mining.unsimplified, is_unsimplified=True)
        jobs = [(example, [example.simplified]) for example in examples if example.simplified]
        found = in_parallel(screened, jobs, "Screening")
        self._teach([example for example, _ in jobs], found)
        say(f"XLA's simplifier makes {sum(map(bool, found))} of {len(examples)} subgraphs cheaper")

    def _search(self, examples: Sequence[Example]) -> list[list[Term]]:
        found = in_parallel(search, examples, "Searching")
        self._teach(examples, found)
        self._learn(examples, found, "search")
        return found

    def _propose(self, examples: Sequence[Example]) -> None:
        """The model gets the credit for a rule only where the search finds nothing."""
        jobs = [*zip(examples, self.model.propose(examples), strict=True)]
        proposed = zip(examples, in_parallel(screened, jobs, "Screening"), strict=True)
        hits = [(example, terms) for example, terms in proposed if terms]
        say(f"The model improves {len(hits)} of {len(examples)} subgraphs")
        searched = self._search([example for example, _ in hits])
        beyond = [hit for hit, terms in zip(hits, searched, strict=True) if not terms]
        self._learn([example for example, _ in beyond], [terms for _, terms in beyond], "model")

    def _teach(self, examples: Sequence[Example], found: Sequence[Sequence[Term]]) -> None:
        for example, terms in zip(examples, found, strict=True):
            if terms and len(self._taught[example.term]) < self._mining.pairs_per_term:
                self._taught[example.term].append(Pair(example, terms[0]))

    def _stretch(self) -> None:
        pairs = [pair for alike in self._taught.values() for pair in alike]
        stretch = functools.partial(stretched, tries=self._mining.stretches_per_pair)
        firsts = [alike[0] for alike in self._taught.values() if alike]
        self.pairs = pairs + [
            pair for more in in_parallel(stretch, firsts, "Stretching") for pair in more
        ]
        say(f"There are {len(pairs)} pairs, and {len(self.pairs) - len(pairs)} longer ones")

    def _learn(
        self, examples: Sequence[Example], found: Sequence[Sequence[Term]], found_by: str
    ) -> None:
        library, before = self._library, len(self._library.rules)
        if library.learn(zip(examples, found, strict=True), found_by):
            write_proved_rules(self._output, rules := library.rules)
            firings = count_firings(self._farm, self._modules, self._output)
            used = zip(rules, firings, strict=True)
            library.keep(rule for rule, (times, _) in used if times or rule in self._given)
            write_proved_rules(self._output, library.rules)
        say(
            f"The {found_by} improves {sum(map(bool, found))} of {len(examples)} subgraphs; "
            f"the rules go from {before} to {len(library.rules)}"
        )
