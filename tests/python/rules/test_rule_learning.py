"""Mining, the search, the model, and the whole loop."""

import json
from pathlib import Path

import gin
import pytest
from helpers import make_corpus, opt, xla_ml
from rule_texts import proved_file

from xla_ml.compiler.messages import Mine, Subject
from xla_ml.corpus.manifest import Corpus
from xla_ml.farm import Farm
from xla_ml.rules.examples import Example, Known, mine
from xla_ml.rules.generalising import needed_facts, rule_of, widened
from xla_ml.rules.minimality import is_minimal
from xla_ml.rules.pairs import NearestPair, Pair, first_proved, stretched
from xla_ml.rules.prover import objection_to
from xla_ml.rules.rule import read_rules
from xla_ml.rules.search import search
from xla_ml.rules.terms import operation_count, parse


def wrapped(size=8, name="i"):
    """An index that is in range already, under a select that repeats its condition."""
    return f"""HloModule wrapped
    ENTRY main {{
      up = s32[{size}] iota(), iota_dimension=0
      {name} = s32[{size}] reverse(up), dimensions={{0}}
      zeros = s32[{size}] broadcast(s32[] constant(0)), dimensions={{}}
      sizes = s32[{size}] broadcast(s32[] constant({size})), dimensions={{}}
      is_low = pred[{size}] compare({name}, zeros), direction=LT
      j = s32[{size}] select(is_low, s32[{size}] add({name}, sizes), {name})
      p = pred[{size}] parameter(0)
      inner = s32[{size}] select(p, j, s32[{size}] parameter(1))
      ROOT outer = s32[{size}] select(p, inner, s32[{size}] parameter(2))
    }}"""


def example(text, **known):
    term = parse(text)
    anything = {name: Known.anything("pred" if name in "pq" else "s32", 0) for name in term.names()}
    return Example(term, anything | known)


def mined(folder, modules, **request):
    corpus = Corpus.open(make_corpus(folder / "corpus", modules))
    asked = Mine(Subject(Path()), proved_file(folder / "none.json"), 100, **request)
    with Farm(1) as farm:
        return mine(farm, corpus.modules, asked, 100)


def test_subgraphs_are_free_of_names_and_sizes(tmp_path):
    one = mined(tmp_path / "one", {"a": wrapped()})
    both = mined(tmp_path / "both", {"a": wrapped(), "b": wrapped(30, "index")})
    assert [each.term for each in one] == [each.term for each in both]
    [wrap] = (each for each in one if str(each.term) == "select(lt(x, a), add(x, b), x)")
    assert (wrap.leaves["x"].low, wrap.leaves["x"].high, wrap.leaves["b"].low) == (0, 7, 8)


def test_what_runs_in_a_loop_ranks_first(tmp_path):
    hlo = """HloModule m
    body { ROOT next = s32[] add(s32[] parameter(0), s32[] constant(1)) }
    test { ROOT more = pred[] compare(s32[] parameter(0), s32[] constant(9)), direction=NE }
    ENTRY main {
      x = s32[] abs(s32[] parameter(0))
      ROOT end = s32[] while(s32[] abs(s32[] not(x))), condition=test, body=body
    }"""
    heads = [each.term.head for each in mined(tmp_path, {"a": hlo}, most_operations=1)]
    assert {*heads[:2]} == {"add", "ne"} and "abs" in heads[2:]


def test_xlas_simplifier_teaches_on_what_it_has_yet_to_simplify(tmp_path):
    hlo = "HloModule m\nENTRY main { ROOT y = s32[4] negate(s32[4] negate(s32[4] parameter(0))) }"
    [twice] = mined(tmp_path, {"a": hlo}, least_operations=2, is_unsimplified=True)
    assert (str(twice.term), str(twice.simplified)) == ("negate(negate(x))", "x")


def test_a_rule_keeps_only_the_conditions_that_its_proof_needs():
    bounds = {"x": Known("s32", 0, 7), "a": Known("s32", 0, 0), "b": Known("s32", 8, 8)}
    wrap = example("select(lt(x, a), add(x, b), x)", **bounds)
    best = search(wrap)[0]
    found = widened(rule_of(wrap, best, needed_facts(wrap, best)))
    assert str(found) == "select(lt(x, y), add(x, z), x) => x  if le(y, x)"
    assert {"s64", "u32", "f32"} <= {*found.classes[0].types} and not objection_to(found)


def test_the_search_finds_nothing_where_an_index_may_be_negative():
    bounds = {"a": Known("s32", 0, 0), "b": Known("s32", 8, 8)}
    assert search(example("select(lt(x, a), add(x, b), x)", **bounds)) == []


def test_a_subgraph_with_a_part_to_spare_makes_no_rule():
    assert is_minimal(example("select(p, select(p, x, y), z)"), parse("select(p, x, z)"))
    longer = example("select(p, select(p, x, abs(y)), z)")
    assert not is_minimal(longer, parse("select(p, x, z)"))
    above = example("abs(select(p, select(p, x, y), z))")
    assert not is_minimal(above, parse("abs(select(p, x, z))"))


def nested(*operations):
    """A select under one of the same condition, with operations between them."""
    inner, kept = "select(p, x, y)", "x"
    for operation, other in zip(operations, "zw", strict=False):
        inner, kept = f"{operation}({inner}, {other})", f"{operation}({kept}, {other})"
    return Pair(example(f"select(p, {inner}, v)"), parse(f"select(p, {kept}, v)"))


def test_stretched_pairs_are_longer_and_true():
    longer = stretched(nested(), 20)
    assert max(operation_count(pair.replacement) for pair in longer) >= 3
    assert all(first_proved((pair.example, [pair.replacement])) for pair in longer[:5])


def test_the_model_reaches_past_the_search_on_subgraphs_that_it_has_not_seen():
    from xla_ml.trainer.combiner.model import Model

    operations = ["add", "subtract", "and", "or", "xor", "maximum"]
    pairs = [nested(first, second) for first in operations for second in operations]
    unseen, taught = pairs[1::7], [pair for pair in pairs if pair not in pairs[1::7]]
    gin.parse_config(
        [
            "Proposer.width = 48",
            "Proposer.steps = 300",
            "Proposer.pairs_per_step = 16",
            "Proposer.learning_rate = 0.005",
        ]
    )
    try:
        model = Model()
        assert model.fit(taught)
        proposals = model.propose([pair.example for pair in unseen])
    finally:
        gin.clear_config()
    found = [
        pair for pair, terms in zip(unseen, proposals, strict=True) if pair.replacement in terms
    ]
    assert any(search(pair.example) == [] for pair in found)
    nearest = NearestPair(taught)
    assert nearest.propose(taught[3].example) == taught[3].replacement
    assert all(nearest.propose(pair.example) != pair.replacement for pair in unseen)


def test_learn_makes_rules_that_the_compiler_applies(tmp_path):
    corpus = make_corpus(tmp_path / "corpus", {"a": wrapped()})
    make_corpus(corpus, {"b": wrapped(5).replace("LT", "GE")}, split="test")
    output, report = tmp_path / "rules.json", tmp_path / "report.json"
    small = ["Mining.rounds=[(1, 2, 50)]", "Proposer.steps=3", "Proposer.width=16"]
    listing = xla_ml(
        *("rules", f"--data_path={corpus}", "--split=train", "--rules=none", f"--output={output}"),
        *(f"--report={report}", *(f"--gin_bindings={binding}" for binding in small)),
    ).stdout
    assert "lt(x, y) => false  if le(y, x)" in listing
    assert not any(map(objection_to, read_rules(output)))
    fast = opt(
        f"--rules={output}", "--actions=combine", "--stage=rewritten", hlo=wrapped(99)
    ).stdout
    assert (fast.count(" select("), fast.count(" compare(")) == (1, 0)
    judged = json.loads(report.read_text())["test"]
    assert judged["families"] == ["b"] and judged["proposers"]["search, to its end"]["cheaper"] > 0


@pytest.mark.parametrize("words", [["learn"], ["forget"], ["prove"], ["list", "--output=x"]])
def test_wrong_usage_says_so(words):
    assert "--help" in xla_ml("rules", *words, status=2).stderr
