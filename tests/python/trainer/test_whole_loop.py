"""Corpus, search, vocabulary, cloning, PPO, export, embedding and a run, in miniature."""

import json
import subprocess
import sys

import pytest
from helpers import ROOT, loop, opt, pairwise, xla_ml

# The search needs some plan to beat stock XLA. These loops run several times faster as one kernel.
LOOP = """HloModule counting
body {
  state = (s32[], f32[400], f32[]) parameter(0)
  i = s32[] get-tuple-element(state), index=0
  x = f32[400] get-tuple-element(state), index=1
  one = s32[] constant(1)
  next = s32[] add(i, one)
  y = f32[400] negate(x)
  total = f32[] get-tuple-element(state), index=2
  ROOT result = (s32[], f32[400], f32[]) tuple(next, y, total)
}
test {
  state = (s32[], f32[400], f32[]) parameter(0)
  i = s32[] get-tuple-element(state), index=0
  n = s32[] constant(%d)
  ROOT less = pred[] compare(i, n), direction=LT
}
ENTRY main {
  x = f32[400] parameter(0)
  total = f32[] parameter(1)
  zero = s32[] constant(0)
  start = (s32[], f32[400], f32[]) tuple(zero, x, total)
  ROOT end = (s32[], f32[400], f32[]) while(start), condition=test, body=body
}
"""


def test_the_whole_loop(save, tmp_path):
    corpus, run, policy = tmp_path / "corpus", tmp_path / "run", tmp_path / "policy"
    for index, hlo in enumerate([LOOP % 2000, LOOP % 3000, loop(), pairwise(256)]):
        save(hlo, f"train/{index}.hlo")
    xla_ml("corpus", "hlo", tmp_path / "train", "--split=train", f"--output_dir={corpus}")
    xla_ml("corpus", "hlo", save(LOOP % 2500), "--split=validation", f"--output_dir={corpus}")

    train = ["train", f"--data_path={corpus}", f"--root_dir={run}"]
    train += [f"--gin_files={ROOT}/compiler_opt_configs/quick.gin"]
    train += ["--gin_bindings=teacher_episodes.search_secs=0"]
    done = xla_ml(*train, "--gin_bindings=Schedule.ppo_rounds=1")
    assert all(line.startswith(("Search", "Clon", "Step")) for line in done.stderr.splitlines())
    done = xla_ml(*train, "--gin_bindings=Schedule.ppo_rounds=2")
    assert "Resuming at step 1" in done.stderr
    assert "Clon" not in done.stderr
    assert sorted(step.name for step in (run / "policy").iterdir()) == ["0", "1", "2"]
    assert list((run / "events").glob("events.out.tfevents.*"))

    xla_ml("export", f"--root_dir={run}", f"--output_dir={policy}")
    unseen = save(LOOP % 2200, "unseen.hlo")
    record = json.loads(opt(unseen, f"--policy={policy}", "--measure", "--validate").stdout)
    assert record["actions"]
    assert record["outputs_agree"]

    script = ROOT / "tools/bazel/compile_policy.py"
    subprocess.run([sys.executable, script, policy, tmp_path], check=True, capture_output=True)
    assert record["actions"][0] in (tmp_path / "policy_description.h").read_text()
    assert (tmp_path / "policy.o").stat().st_size > 0

    sampling = f"--policy_path={run}/policy/2/saved_collect_policy"
    outputs = [f"--output_path={tmp_path}/traces", f"--output_performance_path={tmp_path}/p.csv"]
    assert "4 traces" in xla_ml("trace", f"--data_path={corpus}", sampling, *outputs).stdout
    assert len((tmp_path / "p.csv").read_text().splitlines()) == 5
    xla_ml("vocab", f"--input={tmp_path}/traces", f"--output_dir={tmp_path}/v", "--num_buckets=7")
    assert len((tmp_path / "v/cost.buckets").read_text().splitlines()) == 7

    flags = ["--split=validation", f"--policy_path={policy}", f"--output_json={tmp_path}/e.json"]
    assert "geometric mean" in xla_ml("evaluate", f"--data_path={corpus}", *flags).stdout
    assert json.loads((tmp_path / "e.json").read_text())["summary"]["policy"]["wrong_outputs"] == 0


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
    done = xla_ml(*arguments, status=status)
    assert message in done.stderr
    assert "Traceback" not in done.stderr
