"""What a release wrote opens whole. `released/write.sh` had each release make its archive."""

import json
import lzma
import sqlite3
import tarfile
from contextlib import closing

import numpy as np
import pytest
from helpers import ROOT, opt, plan_of

from xla_ml.compiler.arguments import read_folder
from xla_ml.compiler.training_log import REWARD, read_log
from xla_ml.corpus.manifest import MANIFEST, Corpus
from xla_ml.env.environment import XlaEnv
from xla_ml.env.states import read_states
from xla_ml.evaluation.report import Report
from xla_ml.measure.case import Case
from xla_ml.measure.scorer import Scorer
from xla_ml.measure.store import Store


@pytest.fixture(params=sorted(ROOT.glob("tests/released/*.tar.xz")), ids=lambda path: path.name)
def files(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path / "released", filter="data")
    return tmp_path / "released"


def saved(path):
    return json.loads(path.read_text())


def replanned(files, *flags):
    return plan_of(files, "--threads=2", *flags, hlo=(files / "module.hlo").read_text())


def test_a_plan_finds_every_site_and_sets_the_same_flags(files, tmp_path):
    plan, output = saved(files / "plan.json"), tmp_path / "plan.json"
    flags = f"--plan={files}/plan.json", f"--plan_output={output}", "--validate"
    assert opt(files / "module.hlo", *flags).stderr == ""
    assert any("@" in step for step in plan["actions"])
    for key in ("actions", "xla_flags", "input_fingerprint"):
        assert saved(output)[key] == plan[key]


def test_a_log_has_its_plan_and_its_reward(files):
    [trace] = read_log(files / "log")
    assert list(trace.allowed_actions()) == saved(files / "plan.json")["actions"]
    assert trace.columns[REWARD][-1] != 0


def test_traces_are_written_again_as_they_were(files, tmp_path):
    from xla_ml.trainer.traces import read_traces, write_traces

    traces = read_traces(files / "traces.tfrecord")
    write_traces(tmp_path / "again", traces)
    assert (tmp_path / "again").stat().st_size == (files / "traces.tfrecord").stat().st_size > 0


@pytest.mark.parametrize("name", ["sites", "quick"])
def test_a_policy_decides_as_it_did_and_can_be_trained_further(files, name):
    from xla_ml.trainer.saving import load_actor

    policy, plan = files / f"{name}_policy", saved(files / f"{name}_plan.json")["actions"]
    assert replanned(files, f"--policy={policy}") == plan != []
    assert (
        list(load_actor(str(policy)).specs.actions) == saved(policy / "policy_spec.json")["actions"]
    )


def test_a_corpus_has_its_modules_fingerprints_and_arguments(files, worker):
    modules, manifest = Corpus.open(files / "corpus").modules, saved(files / "corpus" / MANIFEST)
    assert [module.name for module in modules] == manifest["modules"]
    for module in modules:
        assert worker.inspect(module.path).fingerprint == module.fingerprint
    [module] = [module for module in modules if module.arguments_digest]
    assert np.all(read_folder(Case(module).subject.arguments)[0] == 1)


def test_a_store_and_its_export_keep_every_record(files, tmp_path):
    def lines(path):
        _, *rows = lzma.decompress(path.read_bytes()).splitlines()
        return rows

    with Store(files / "store.sqlite") as store, Store(None) as merged:
        merged.merge(files / "export.jsonl.xz")
        for opened in (store, merged):
            opened.export(tmp_path / "export")
            assert {*lines(files / "export.jsonl.xz")} <= {*lines(tmp_path / "export")}


def test_a_stores_measurements_serve_the_plans_that_still_build_their_programs(files):
    with closing(sqlite3.connect(files / "store.sqlite")) as database:
        records = [json.loads(text) for (text,) in database.execute("SELECT record FROM programs")]
    with Store(files / "store.sqlite") as store, Scorer(store, offline=True) as scorer:
        known = [scorer.known(Case(module)) for module in Corpus.open(files / "corpus").modules]
    speedups = {score.speedup for scores in known for score in scores.values()} - {1}
    assert len(speedups) > len(records) / 2
    assert speedups <= {record["speedup"] for record in records}


def test_a_cost_model_predicts_what_it_did(files):
    flags = "--threads=2", "--actions=no-library-reduce", f"--cost_model={files}/model.json"
    predicted = json.loads(opt(files / "module.hlo", "--predict", *flags).stdout)
    for key in ("speedup", "doubt", "log_speedups"):
        assert predicted[key] == pytest.approx(saved(files / "predicted.json")[key], rel=1e-3)


def leaves(value, place=()):
    if not isinstance(value, dict | list):
        return {place: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, part in parts for at, leaf in leaves(part, (*place, key)).items()}


def test_a_report_is_saved_again_with_all_that_it_had(files, tmp_path):
    Report.load(files / "report.json").save(tmp_path / "again.json")
    before, after = leaves(saved(files / "report.json")), leaves(saved(tmp_path / "again.json"))
    assert {place: after.get(place) for place in before} == pytest.approx(before)


def test_a_state_earns_its_reward(files):
    [state] = read_states(files / "search/best.csv")
    with XlaEnv(reward_space="size") as env:
        env.apply(state)
        assert env.episode_reward == pytest.approx(state.reward) != 0
