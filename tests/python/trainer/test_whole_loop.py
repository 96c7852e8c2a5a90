"""Corpus, search, vocabulary, cloning, PPO, export, embedding and a run, in miniature."""

import json
import subprocess
import sys

import numpy as np
import pytest
from forked import xla_ml_forked
from helpers import CONFIGS, ROOT, counting, fanned, loop, opt, pairwise, xla_ml

from xla_ml.compiler.policies import read_policy_spec
from xla_ml.errors import XlaMlError
from xla_ml.trainer.saving import load_actor

TINY = ["Schedule.updates_per_round=2", "Teacher.most_programs=3", "Timer.budget_secs=0.02"]
TINY += ["Schedule.one_thread_every=0", "Exploring.whole_sites_per_module=0"]
TINY += ["Measuring.programs_per_round=4", "Measuring.searches_per_round=1"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    splits = {"train": [counting(2000), counting(3000), loop(), pairwise(256)]}
    for split, modules in {**splits, "validation": [counting(2500)]}.items():
        source = tmp_path_factory.mktemp(split)
        for index, hlo in enumerate(modules):
            (source / f"{split}{index}.hlo").write_text(hlo)
        xla_ml("corpus", "hlo", source, f"--split={split}", f"--output_dir={folder}")
    return folder


def train(corpus, run, config, rounds, *flags):
    sources = [f"--data_path={corpus}"] * bool(corpus)
    sources += [f"--gin_files={CONFIGS}/{config}.gin"] * bool(config)
    bindings = [f"--gin_bindings={binding}" for binding in [*TINY, f"Schedule.rounds={rounds}"]]
    return xla_ml_forked("train", *sources, f"--root_dir={run}", *bindings, *flags)


def test_the_loop_for_whole_modules(corpus, save, tmp_path):
    run, policy = tmp_path / "run", tmp_path / "policy"
    done = train(corpus, run, None, 1)
    # A slow machine also reports each stage's progress.
    ours = ("Search", "Collect", "Clon", "Measur", "Learn", "Validat", "Step")
    assert all(line.startswith(ours) for line in done.stderr.splitlines()), done.stderr
    done = train(corpus, run, None, 2, "--gin_bindings=Predicting.cost_model=''")
    assert "Resuming at step 1" in done.stderr
    assert "Clon" not in done.stderr
    assert sorted(step.name for step in (run / "policy").iterdir()) == ["0", "1", "2"]
    assert list((run / "events").glob("events.out.tfevents.*"))

    export = f"--measurements={tmp_path}/measurements.jsonl.xz"
    xla_ml("export", f"--root_dir={run}", f"--output_dir={policy}", export)
    unseen = save(counting(2200), "unseen.hlo")
    record = json.loads(opt(unseen, f"--policy={policy}", "--measure", "--validate").stdout)
    assert record["actions"]
    assert record["outputs_agree"]

    command = [sys.executable, ROOT / "tools/bazel/compile_policy.py", policy, tmp_path, "runtime"]
    subprocess.run(command, check=True, capture_output=True)
    assert record["actions"][0] in (tmp_path / "runtime_policy.h").read_text()
    assert (tmp_path / "runtime_policy.o").stat().st_size > 0

    sampling = f"--policy_path={run}/policy/2/saved_collect_policy"
    outputs = [f"--output_path={tmp_path}/traces", f"--output_performance_path={tmp_path}/p.csv"]
    assert "4 traces" in xla_ml_forked("trace", f"--data_path={corpus}", sampling, *outputs).stdout
    assert len((tmp_path / "p.csv").read_text().splitlines()) == 5
    xla_ml_forked(
        "vocab", f"--input={tmp_path}/traces", f"--output_dir={tmp_path}/v", "--num_buckets=7"
    )
    assert len((tmp_path / "v/cost.buckets").read_text().splitlines()) == 7

    train(corpus, tmp_path / "again", None, 0, export, "--offline")
    clones = [load_actor(f"{r}/policy/0/saved_policy") for r in (run, tmp_path / "again")]
    assert set(clones[1].specs.actions) & set(clones[0].specs.actions[1:])


def test_the_loop_for_sites_and_again_from_its_records_alone(corpus, save, tmp_path):
    flags = ["--gin_bindings=Fitting.members=2", "--gin_bindings=make_specs.reads_embeddings=True"]
    export = f"--measurements={tmp_path}/measurements.jsonl.xz"
    assert (
        "Labelled" in train(corpus, tmp_path / "run", "quick", 1, *flags, "--worker_cores=1").stderr
    )
    assert (
        "Labelled"
        not in train(corpus, tmp_path / "run", "quick", 1, *flags, "--worker_cores=1").stderr
    )
    xla_ml("export", f"--root_dir={tmp_path}/run", export)
    train(None, tmp_path / "again", "quick", 1, *flags, export, "--offline")
    policy = f"{tmp_path}/again/policy/1/saved_policy"
    first, again = load_actor(f"{tmp_path}/run/policy/1/saved_policy"), load_actor(policy)
    np.testing.assert_equal(first.get_weights(), again.get_weights())
    assert again.specs.members == 2
    assert "site_embedding_0" in again.specs.ranges
    assert read_policy_spec(policy)["problem"] == "sites"
    record = json.loads(opt(save(counting(2200)), f"--policy={policy}", "--measure").stdout)
    assert record["outputs_agree"]


def test_the_loop_for_memory_learns_to_order_kernels(save, tmp_path):
    for rows in (100, 150, 200):
        save(fanned(rows), f"modules/{rows}.hlo")
    xla_ml("corpus", "hlo", tmp_path / "modules", "--split=train", f"--output_dir={tmp_path}/c")
    bindings = ["Objective.runtime=0", "Sites.actions=['run-early', 'run-late']"]
    bindings += ["Sites.settings=[]", "Fitting.members=1", "Fitting.steps=50"]
    flags = [f"--gin_bindings={binding}" for binding in bindings]
    # Around the shipped policy's order, no one move matters. The second round is around its own.
    flags.append("--gin_bindings=Exploring.cases_every=1")
    train(tmp_path / "c", tmp_path / "run", "memory_sites", 2, *flags)
    policy = f"--policy={tmp_path}/run/policy/2/saved_policy"
    record = json.loads(opt(save(fanned(170)), policy, "--measure", "--validate").stdout)
    assert record["optimized"]["temp_bytes"] < 0.6 * record["stock"]["temp_bytes"]


@pytest.mark.parametrize(("name", "flags"), [("runtime", []), ("size", ["--worker_cores=1"])])
def test_fine_tuning_starts_from_the_shipped_policy(corpus, tmp_path, name, flags):
    train(corpus, tmp_path, "fine_tune", 1, f"--init_policy={name}", *flags)
    shipped = load_actor(name)
    start, tuned = (load_actor(f"{tmp_path}/policy/{step}/saved_policy") for step in (0, 1))
    np.testing.assert_equal(start.get_weights(), shipped.get_weights())
    assert tuned.specs == shipped.specs
    assert not np.array_equal(tuned.get_weights()[0], shipped.get_weights()[0])


@pytest.mark.parametrize("config", sorted(CONFIGS.rglob("*.gin")), ids=lambda path: path.stem)
def test_every_config_parses(config, worker):
    import gin

    from xla_ml.trainer.combiner import learning  # noqa: F401
    from xla_ml.trainer.cost_model import training  # noqa: F401
    from xla_ml.trainer.pipeline import make_objective
    from xla_ml.trainer.teaching import Teacher

    gin.add_config_file_search_path(str(CONFIGS))
    try:
        gin.parse_config_file(str(config))
        assert gin.config_str()
        worker.check_actions(Teacher().actions or [])
        make_objective()
    finally:
        gin.clear_config()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["train", "--root_dir=x"], 2, "data_path"),
        (["train", "--root_dir=x", "--data_path=x", "--gin_bindings=Ppo.lr=1"], 1, "'lr'"),
        (["evaluate", "--data_path=absent"], 1, "xla-ml corpus"),
        (["fly"], 2, "usage"),
    ],
)
def test_mistakes_get_a_message_and_no_traceback(arguments, status, message):
    done = xla_ml_forked(*arguments, status=status)
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_a_shipped_config_is_found_by_name_from_any_folder(tmp_path, monkeypatch):
    from xla_ml.cli import gin_flags

    monkeypatch.chdir(tmp_path)
    for name in ("quick", "quick.gin", "compiler_opt_configs/quick.gin"):
        assert gin_flags._find(name) == CONFIGS / "quick.gin"
    (tmp_path / "quick.gin").touch()
    assert gin_flags._find("quick.gin").resolve() == tmp_path / "quick.gin"
    with pytest.raises(XlaMlError, match=r"cannot read quik.*shipped ones are.* quick\.gin"):
        gin_flags._find("quik.gin")
