"""How the model's proposals fare on subgraphs that it has not seen, beside two other proposers."""

import functools
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from xla_ml.compiler.messages import Mine, Subject
from xla_ml.errors import XlaMlError
from xla_ml.farm import Farm
from xla_ml.measure.case import Module
from xla_ml.rules.examples import Example, mine
from xla_ml.rules.library import in_parallel
from xla_ml.rules.pairs import NearestPair, Pair, first_proved
from xla_ml.rules.rule import write_proved_rules
from xla_ml.rules.search import search
from xla_ml.rules.terms import Term, is_cheaper
from xla_ml.trainer.combiner.learning import Mining
from xla_ml.trainer.combiner.model import Model, Proposer


def held_out_report(
    farm: Farm, modules: Sequence[Module], model: Model, pairs: Sequence[Pair]
) -> dict[str, Any]:
    """The subgraphs are those that run most often after XLA's simplifier, with no rule applied."""
    if not pairs:
        raise XlaMlError("the model learned nothing to report on; use a larger corpus")
    mining, seen = Mining(), {pair.example.term for pair in pairs}
    write_proved_rules(no_rules := farm.workers[0].scratch / "rules.json", [])
    _, most, count = mining.proposing
    request = Mine(Subject(Path()), no_rules, mining.subgraphs_per_module, 1, most)
    unseen = [each for each in mine(farm, modules, request, count) if each.term not in seen]
    examples = unseen[: mining.judged_subgraphs]
    # The first call builds the model's graph.
    model.propose(examples[:1])
    start = time.process_time()
    drawn = model.propose(examples)
    secs = (time.process_time() - start) / max(len(examples), 1)
    nearest = NearestPair(pairs)
    proposals = {
        "model, likeliest": [terms[:1] for terms in drawn],
        f"model, best of {Proposer().proposals}": drawn,
        "search, same time": in_parallel(
            functools.partial(search, secs=secs), examples, "Searching"
        ),
        "search, to its end": in_parallel(search, examples, "Searching"),
        "nearest pair": [[nearest.propose(example)] for example in examples],
    }
    valid = {name: _valid(examples, terms) for name, terms in proposals.items()}
    cheaper = {
        name: {
            n for n, terms in enumerate(own) if any(is_cheaper(t, examples[n].term) for t in terms)
        }
        for name, own in valid.items()
    }
    searched = cheaper["search, to its end"]
    return {
        "families": sorted({module.family for module in modules}),
        "subgraphs": len(examples),
        "cheaper_by_any": len(set().union(*cheaper.values())),
        "cpu_secs_per_subgraph": secs,
        "proposers": {
            name: {
                "valid": sum(map(bool, valid[name])),
                "cheaper": len(cheaper[name]),
                "missed_by_search": len(cheaper[name] - searched),
            }
            for name in proposals
        },
    }


def _valid(examples: Sequence[Example], proposals: Sequence[Sequence[Term]]) -> list[list[Term]]:
    return in_parallel(first_proved, [*zip(examples, proposals, strict=True)], "Proving")
