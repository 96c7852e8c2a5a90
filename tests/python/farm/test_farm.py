import json
import os

import pytest
from farm_jobs import describe, misbehave
from helpers import SQUARES, counting, make_corpus, xla_ml
from hypothesis import given
from hypothesis import strategies as st

from xla_ml.errors import CompilerError
from xla_ml.farm import open_farm, shipped
from xla_ml.farm.packing import UnpackedFiles, pack

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two cores")


@pytest.fixture(scope="module")
def farm():
    with open_farm(worker_cores=len(os.sched_getaffinity(0)) // 2) as opened:
        yield opened


@given(files=st.dictionaries(st.sampled_from(["0.npy", "é b/c", "d/e/f"]), st.binary()))
def test_a_packed_job_carries_its_files(tmp_path_factory, files):
    here, there = (tmp_path_factory.mktemp(name) for name in ("here", "there"))
    for name, contents in files.items():
        (here / name).parent.mkdir(parents=True, exist_ok=True)
        (here / name).write_bytes(contents)
    unpacked = UnpackedFiles(there)
    folder, name, policy = unpacked.unpack(pack((here, shipped(str(here)), shipped("size"))))
    assert folder.is_relative_to(there) and (name, policy) == (str(folder), "size")
    arrived = {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
    assert arrived == files
    unpacked.unpack(pack(None))
    assert not any(there.iterdir())


def test_jobs_get_copies_of_their_files_and_cores_of_their_own(farm, save):
    paths = [save(SQUARES, f"{number}.hlo") for number in range(8)]
    *results, error = farm.map(describe, [*paths, save("HloModule", "cut.hlo")])
    for path, (seen, instructions, cores) in zip(paths, results, strict=True):
        assert seen != str(path) and seen.endswith(path.name)
        assert (instructions, len(cores)) == (4, farm.cores)
    shares = {cores for *_, cores in results}
    assert len(frozenset.union(*shares)) == farm.cores * len(shares)
    assert isinstance(error, CompilerError) and str(paths[0].with_name("cut.hlo")) in str(error)


def test_a_death_costs_a_retry_and_a_hang_holds_nothing_up(farm, tmp_path):
    faults = ["die", "hang", "none", "none"]
    items = [(fault, str(tmp_path / str(number))) for number, fault in enumerate(faults)]
    assert list(farm.map(misbehave, items)) == faults


def test_a_job_that_kills_every_worker_fails_alone(farm):
    failed, done = farm.map(misbehave, [("die", ""), ("none", "")])
    assert "3 workers died" in str(failed) and done == "none"


def test_a_corpus_is_tuned_in_local_processes(tmp_path):
    corpus = make_corpus(tmp_path / "corpus", {"a": counting(500), "b": counting(600)})
    flags = "--budget=1", "--strategy=guided", "--worker_cores=1", f"--plan_output={tmp_path}/plans"
    assert "2 plans" in xla_ml("tune", corpus, *flags).stdout
    assert "actions" in json.loads((tmp_path / "plans/b/m.json").read_text())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["corpus", "plans"]
