import json
import sqlite3

import pytest
from helpers import SQUARES, loop

from xla_ml.compiler.worker import Timer
from xla_ml.corpus.manifest import Module
from xla_ml.errors import XlaMlError
from xla_ml.search.scorer import Scorer
from xla_ml.search.store import Store
from xla_ml.search.teacher import search_corpus


def module_at(path):
    return Module(path.stem, path, path.stem, "train")


def test_no_program_is_measured_twice(save, tmp_path):
    module, plan = module_at(save(loop())), ("small-loops=64KiB",)
    with Scorer(tmp_path / "store", Timer(0, 1)) as scorer:
        assert scorer.score(module, ("dce",)).speedup == 1
        first = scorer.score(module, plan)
        assert scorer.score(module, ("dce", "small-loops=1MiB")) == first
        assert scorer.measured == 1
    with Scorer(tmp_path / "store") as scorer:
        assert (scorer.score(module, plan), scorer.measured) == (first, 0)


def test_the_search_skips_a_broken_module_and_resumes(save, tmp_path, capsys):
    modules = [module_at(save(hlo, f"{i}.hlo")) for i, hlo in enumerate([loop(), SQUARES, "?"])]
    path = tmp_path / "plans.json"
    with Scorer(tmp_path / "store", Timer(0, 1)) as scorer:
        plans = search_corpus(modules, scorer, path, budget_secs=0)
    assert (set(plans), plans["1"]) == ({"0", "1"}, ())
    assert json.loads(path.read_text())["modules"]["0"]["gains"]
    assert "Skipping 2" in capsys.readouterr().err
    with Scorer(tmp_path / "another store") as scorer:
        assert (search_corpus(modules, scorer, path, budget_secs=9), scorer.measured) == (plans, 0)


def test_a_store_that_is_damaged_or_newer_is_refused(save, tmp_path):
    with pytest.raises(XlaMlError, match="not a database"):
        Store(save("text " * 100, "damaged"), "target")
    newer = sqlite3.connect(tmp_path / "newer")
    newer.execute("PRAGMA user_version = 99")
    newer.close()
    with pytest.raises(XlaMlError, match="upgrade"):
        Store(tmp_path / "newer", "target")
