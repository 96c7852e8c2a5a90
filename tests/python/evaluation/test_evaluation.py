import json
import re

import pytest
from helpers import SQUARES, counting, layer_norm, xla_ml

from xla_ml.compiler.messages import Costs, Measurement
from xla_ml.evaluation.report import FIXED, POLICY, Report, Row


def report_of(speedups_by_family):
    def measured(speedup):
        return Measurement(speedup, (speedup, speedup), Costs(1, 0, 1, 1), Costs(1, 0, 1, 1))

    rows = [
        Row(family, family, {POLICY: (), FIXED: ()}, {POLICY: measured(s), FIXED: measured(2)})
        for family, speedups in speedups_by_family.items()
        for s in speedups
    ]
    return Report({}, rows)


def test_the_summary_is_a_geometric_mean_with_its_median_and_worst_case():
    summary = report_of({"a": [0.5, 8], "b": [2]}).summary(POLICY)
    assert summary.speedup.value == pytest.approx(2)
    assert summary.over_fixed_plan.value == pytest.approx(1)
    assert (summary.worst_speedup, summary.slower_by_a_tenth) == (0.5, 1)
    assert report_of({"a": [1, 16], "b": [1.5]}).summary(POLICY).median_speedup == 1.5


def test_more_modules_of_the_same_families_do_not_narrow_the_interval():
    few, many = (
        report_of({str(s): [s] * copies for s in (1, 2, 3, 5)}).summary(POLICY).speedup
        for copies in (1, 30)
    )
    assert few.low < few.value < few.high
    assert (many.low, many.high) == pytest.approx((few.low, few.high))


@pytest.fixture
def evaluate(save, tmp_path):
    for name, hlo in {"[red]a": counting(), "b": layer_norm(), "c": SQUARES}.items():
        save(hlo, f"modules/{name}.hlo")
    corpus = tmp_path / "corpus"
    flags = ["--split=test", "--min_instructions=1", f"--output_dir={corpus}"]
    xla_ml("corpus", "hlo", tmp_path / "modules", *flags)

    def run(*flags, status=0):
        common = [f"--data_path={corpus}", "--measure_secs=0.01"]
        return xla_ml(
            "evaluate", *common, f"--output_json={tmp_path}/r.json", *flags, status=status
        )

    return run


def test_a_report_has_every_contender_and_resumes(evaluate, tmp_path):
    flags = ["--objective=size", "--tune_secs=1", f"--output_plot={tmp_path}/plot.png"]
    evaluate(*flags, "--module_filter=b$")
    first = Report.load(tmp_path / "r.json")
    assert first.contenders == ["policy", "fixed_plan", "best_single_plan", "tuner"]
    assert "geometric mean of 3 programs" in evaluate(*flags, "--resume").stdout
    assert Report.load(tmp_path / "r.json").rows[0] == first.rows[0]
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert "other settings" in evaluate("--resume", status=1).stderr


def test_taking_each_action_away(evaluate, tmp_path):
    done = evaluate(
        "--ablate", "--module_filter=red", "--max_regression=100", "--counters", "--profile_loops"
    )
    report = Report.load(tmp_path / "r.json")
    [row] = report.rows
    assert "stock" in row.measurements[POLICY].counters
    assert {*row.ablations} == {step.partition("@")[0] for step in row.plans[POLICY]}
    [action] = {*row.ablations} & {"one-kernel", "few-kernels"}
    assert "without one action" in done.stdout
    # The policy then takes the rival of that action, so this need not be all of its gain.
    gain = row.measurements[POLICY].speedup / row.ablations[action].speedup
    assert report.worth_of(action).speed == pytest.approx(gain)


def test_two_runs_compare_by_their_counters(tmp_path):
    for name, cycles in {"a": [99, 999], "b": [199, 7999], "none": []}.items():
        report = report_of({"[red]x": [1], "y": [1]})
        for row, count in zip(report.rows, cycles, strict=False):
            row.measurements[POLICY].counters["optimized"] = {"cycles": count, name: 1}
        report.save(tmp_path / name)
    table = xla_ml("evaluate", "--compare_reports=a,b", cwd=tmp_path).stdout
    assert re.search(r"(?s)\[red]x.*2\.000.*y.*8\.000.*mean.*4\.000", table)
    done = xla_ml("evaluate", "--compare_reports=a,none", cwd=tmp_path, status=1)
    assert "--counters" in done.stderr


def test_a_regression_fails_and_a_pin_mends_it(evaluate, tmp_path):
    flags = ["--objective=size", "--policy_path=default", "--compare_to=size", "--max_regression=0"]
    assert "regression: " in evaluate(*flags, status=1).stderr
    path = tmp_path / "corpus/corpus_description.json"
    manifest = json.loads(path.read_text())
    for row in Report.load(tmp_path / "r.json").rows:
        manifest["module_info"][row.module]["pin"] = row.plans["other_policy"]
    path.write_text(json.dumps(manifest))
    evaluate(*flags)
