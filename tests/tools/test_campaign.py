import json
import runpy

from helpers import ROOT, SQUARES, python

CAMPAIGN = ROOT / "tools/campaign"


def test_generated_programs_agree_and_a_second_run_adds_nothing(tmp_path):
    flags = "--generated=6", "--plans=4", f"--output_dir={tmp_path}"
    report = json.loads(python(CAMPAIGN, *flags).stdout)
    assert report["counts"]["generated"]["agrees"] >= 18
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("outcomes/*/*")}
    assert json.loads(python(CAMPAIGN, *flags).stdout) == report
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.glob("outcomes/*/*")}


def test_a_broken_pass_is_caught_and_its_plan_shrunk(faulty_compiler, save, tmp_path):
    save(SQUARES.replace("multiply(x, x)", "sine(x)", 1).replace("add(", "subtract("), "hlo/m.hlo")
    others = "abort,hang,blow-up,eat-memory,ill-type,miscompile,break-lowering"
    flags = f"--hlo={tmp_path}/hlo", f"--output_dir={tmp_path}/out", f"--forbid={others}"
    failures = json.loads(python(CAMPAIGN, *flags, "--plans=20", status=1).stdout)["failures"]
    assert {(f["outcome"], *f["plan"]) for f in failures} == {("wrong", "swap-subtractions")}


def test_shrinking_ends_where_a_replay_brings_dropped_steps_back():
    trials = runpy.run_path(CAMPAIGN / "trials.py")
    failure = trials["Trial"]("wrong", ("run-late", "run-late@0", "run-late@1"))
    replays = iter([failure] * 20)
    assert trials["shrink"](failure, lambda plan: next(replays)) == failure
