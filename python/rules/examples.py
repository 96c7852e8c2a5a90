"""The subgraphs of a corpus, ranked by how often they run."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from xla_ml.compiler.messages import Leaf, Mine, Mined, Subgraph, Subject
from xla_ml.errors import CompilerError
from xla_ml.farm import Farm
from xla_ml.measure.case import Module
from xla_ml.progress import say, track
from xla_ml.rules.element_types import Typing, is_integer, limits_of
from xla_ml.rules.terms import VARIABLES, Term, parse


@dataclass(frozen=True)
class Known:
    """What is known of a leaf. The fields are a `Leaf`'s."""

    type: str
    low: int | float
    high: int | float
    may_be_nan: bool = False
    extent: int = 0

    @classmethod
    def anything(cls, type_: str, extent: int) -> "Known":
        return cls(type_, *limits_of(type_), type_[0] in "fc", extent)

    @property
    def is_point(self) -> bool:
        return self.low == self.high and not self.may_be_nan

    @classmethod
    def of(cls, leaf: Leaf) -> "Known":
        number = int if is_integer(leaf.type) or leaf.type == "pred" else float
        return cls(leaf.type, number(leaf.low), number(leaf.high), leaf.may_be_nan, leaf.extent)


@dataclass(frozen=True)
class Example:
    """A subgraph, with the types and bounds that it has in one program."""

    term: Term
    leaves: dict[str, Known]
    # What XLA's simplifier makes of it; None if that is no term.
    simplified: Term | None = None

    @property
    def typing(self) -> Typing:
        return {name: known.type for name, known in self.leaves.items()}

    def with_term(self, term: Term, **more: Known) -> "Example":
        """Another term, over some of the same leaves and `more`."""
        leaves = self.leaves | more
        return Example(term, {name: leaves[name] for name in term.names()})

    @property
    def unused_variable(self) -> str | None:
        return next((name for name in VARIABLES if name not in self.leaves), None)

    @classmethod
    def of(cls, subgraph: Subgraph) -> "Example":
        leaves = {leaf.name: Known.of(leaf) for leaf in subgraph.leaves}
        return cls(
            parse(subgraph.term),
            leaves,
            parse(subgraph.simplified) if subgraph.simplified else None,
        )


def mine(farm: Farm, modules: Sequence[Module], request: Mine, count: int) -> list[Example]:
    """The `count` that run most often. `request` is asked of each module."""
    shares: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    found: dict[str, Subgraph] = {}
    for module, mined in _ask(farm, modules, request):
        for subgraph in mined.subgraphs:
            found.setdefault(subgraph.key, subgraph)
            shares[subgraph.key][module.family] += subgraph.runs / mined.runs
    # The root keeps one hot loop from outranking what many families share.
    ranks = {key: sum(map(math.sqrt, own.values())) for key, own in shares.items()}
    return [Example.of(found[key]) for key in sorted(ranks, key=lambda k: (-ranks[k], k))[:count]]


def count_firings(farm: Farm, modules: Sequence[Module], rules: Path) -> list[tuple[int, int]]:
    """For each rule, how often it fires, and in how many of the modules."""
    rows = [mined.fired for _, mined in _ask(farm, modules, Mine(Subject(Path()), rules))]
    return [(sum(column), sum(map(bool, column))) for column in zip(*rows, strict=True)]


def _ask(farm: Farm, modules: Sequence[Module], request: Mine) -> Iterator[tuple[Module, Mined]]:
    requests = [dataclasses.replace(request, subject=Subject(module.path)) for module in modules]
    answers = farm.map_here(lambda worker, own: worker.ask(own), requests)
    failures = 0
    for module, mined in zip(modules, track(answers, "Mining", len(modules)), strict=True):
        if not isinstance(mined, CompilerError):
            yield module, mined
        elif (failures := failures + 1) == len(modules):
            raise mined
        else:
            say(f"Skipping {module.name}: {mined}")
