import dataclasses
import lzma
import sqlite3
import subprocess
import sys

import pytest
from helpers import case_of, loop
from hypothesis import given
from hypothesis import strategies as st

from xla_ml.compiler.messages import Timer
from xla_ml.errors import XlaMlError
from xla_ml.measure.scorer import Scorer
from xla_ml.measure.store import Store, Target

PLAN = ("small-loops=64KiB",)
TARGET = Target("xla", "a|cpu", 2)


def test_no_program_is_measured_twice(save, tmp_path):
    case = case_of(save(loop()))
    with Store(tmp_path / "store") as store, Scorer(store, Timer(0, 1)) as scorer:
        assert scorer.score(case, ("dce",)).speedup == 1
        first = scorer.score(case, PLAN)
        assert scorer.score(case, ("dce", "small-loops=1MiB")) == first
        assert scorer.measured == 1
    with Store(tmp_path / "store") as store, Scorer(store) as scorer:
        assert scorer.score(case_of(save(loop(), "copy.hlo")), PLAN) == first
        assert scorer.measured == 0


def test_all_that_affects_a_result_is_in_the_key(save):
    case = case_of(save(loop()))
    with Store(None) as store, Scorer(store, Timer(0, 1)) as scorer:
        scorer.score(case, PLAN)
        scorer.score(case, (*PLAN, "no-llvm-unrolling"))
        scorer.score(dataclasses.replace(case, threads=scorer.machine.threads + 1), PLAN)
        scorer.score(case_of(case.module.path, arguments_digest="other values"), PLAN)
        for change in ({"cpu": "another"}, {"xla_version": "another"}):
            scorer.machine = dataclasses.replace(scorer.machine, **change)
            scorer.score(case, PLAN)
        assert scorer.measured == 6


def test_a_plan_does_not_get_the_time_of_a_program_that_it_no_longer_builds(save):
    case, other = case_of(save(loop())), ("skip=fusion",)
    with Store(None) as store, Scorer(store, Timer(0, 1)) as scorer:
        score, (target, module) = scorer.score(case, PLAN), scorer.keys(case)
        then = {"program": scorer.program(case, PLAN)}
        # As the first release, and as another build, wrote them.
        store.put("plans", target, module, other[0], then)
        store.put("plans", target, f"{module}/0123", "no-llvm-unrolling", then)
        store.put("plans", target, f"{module}/0123", "small-loops=1MiB", then)
        assert scorer.known(case).keys() == {(), PLAN, ("small-loops=1MiB",)}
        assert scorer.score(case, other) != score
        assert scorer.measured == 2


def test_an_export_serves_offline_on_another_machine(save, tmp_path):
    case = case_of(save(loop()))
    with Store(None) as store, Scorer(store, Timer(0, 1)) as scorer:
        scorer.machine = dataclasses.replace(scorer.machine, cpu="elsewhere")
        score = scorer.score(case, PLAN)
        store.export(tmp_path / "export")
    with Store(None) as store:
        store.merge(tmp_path / "export")
        with Scorer(store, offline=True) as scorer:
            assert scorer.known(case)[PLAN] == score
            with pytest.raises(XlaMlError, match="offline"):
                scorer.score(case, ("skip=fusion",))


@given(st.dictionaries(st.text(), st.dictionaries(st.text(), st.floats(allow_nan=False))))
def test_any_records_survive_an_export(tmp_path, records):
    with Store(None) as store, Store(None) as copy:
        for key, record in records.items():
            store.put("plans", TARGET, "module", key, record)
        store.export(tmp_path / "export")
        copy.merge(tmp_path / "export")
        assert copy.all("plans", TARGET, "module") == records


def test_a_damaged_export_adds_nothing(save, tmp_path):
    with Store(None) as store:
        store.put("programs", TARGET, "module", "program", {})
        store.export(tmp_path / "export")
    whole = (tmp_path / "export").read_bytes()
    for damaged in (b"", whole[:-20], lzma.compress(lzma.decompress(whole) + b"[1]\n")):
        with Store(None) as store:
            with pytest.raises(XlaMlError, match="not a whole export"):
                store.merge(save(damaged, "damaged"))
            assert not store.targets()


def test_processes_share_a_store_and_one_that_is_killed_loses_nothing(tmp_path):
    script = """
import os, pathlib, sys
from xla_ml.measure.store import Store, Target
store = Store(pathlib.Path(sys.argv[1]))
for i in range(40):
    store.put("programs", Target("xla", "a|cpu", 2), sys.argv[2], str(i), {})
os.kill(os.getpid(), 9)
"""
    command = [sys.executable, "-c", script, tmp_path / "store"]
    writers = [subprocess.Popen([*command, name]) for name in "abcd"]
    assert [writer.wait() for writer in writers] == [-9] * 4
    with Store(tmp_path / "store") as store:
        assert store.targets() == {TARGET: 160}


@pytest.mark.parametrize(
    ("cause", "advice"),
    [
        ("lock", "wait for that to finish"),
        ("PRAGMA query_only = 1", "you may write to it"),
        ("PRAGMA max_page_count = 1", "make room"),
        ("damage", "damaged, so name another, or move it away"),
    ],
)
def test_each_cause_has_its_own_advice(tmp_path, monkeypatch, cause, advice):
    monkeypatch.setattr("xla_ml.measure.store._LOCK_WAIT_SECS", 0)
    path = tmp_path / "store"
    with Store(path) as store, Store(path) as other:
        if cause == "lock":
            other._query("BEGIN EXCLUSIVE")
        elif cause == "damage":
            other.put("plans", TARGET, "module", "another", {})
            path.write_bytes(path.read_bytes()[:4096].ljust(path.stat().st_size, b"\1"))
        else:
            store._query(cause)
        with pytest.raises(XlaMlError, match=advice) as raised:
            store.put("plans", TARGET, "module", "plan", {"long": "x" * 10_000})
    assert ("move it away" in str(raised.value)) == (cause == "damage")


def test_a_store_that_is_damaged_or_newer_is_refused(save, tmp_path):
    with pytest.raises(XlaMlError, match="not a database"):
        Store(save("text " * 100, "damaged"))
    newer = sqlite3.connect(tmp_path / "newer")
    newer.execute("PRAGMA user_version = 99")
    newer.close()
    with pytest.raises(XlaMlError, match="upgrade"):
        Store(tmp_path / "newer")
