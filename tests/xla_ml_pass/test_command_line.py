import subprocess

import pytest
from helpers import HLO_OPT_ML, SQUARES, loop, opt


def test_a_good_run_needs_no_environment_and_prints_no_message(save):
    done = opt(save(loop()))
    assert done.stdout.startswith("HloModule loop")
    assert done.stderr == ""


def test_it_links_xla_but_not_python_or_tensorflows_kernels():
    libraries = subprocess.run(["ldd", HLO_OPT_ML], capture_output=True, text=True).stdout
    assert "libtensorflow_framework" in libraries and "libtensorflow_cc" not in libraries
    assert "libpython" not in libraries


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--bogus"], "unknown flag --bogus"),
        (["--threads=0"], "--threads takes"),
        (["--stage=ptx"], "rewritten|hlo"),
        (["--actions=small-loop"], "similar: small-loops=8KiB"),
        (["--passes=nothing"], "--list-passes"),
        (["--actions=cse", "--policy=default"], "cannot be used with"),
        (["--objective=beauty"], "runtime|memory|size"),
        (["--pin=cse", "--forbid=cse"], "cannot pin"),
        (["--forbid=magic"], "unknown action"),
        (["--xla_bogus=1"], "unknown XLA flag"),
        (["--xla_cpu_prefer_vector_width=wide"], "does not accept"),
        (["second.hlo"], "one input file"),
    ],
)
def test_wrong_usage_exits_2(flags, message):
    done = opt(*flags, hlo=SQUARES, status=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_at_least_40_actions_are_listed_with_what_they_do():
    lines = [line.split(maxsplit=1) for line in opt("--list-actions").stdout.splitlines()]
    assert len(dict(lines)) == len(lines) > 40


@pytest.mark.parametrize(
    ("stage", "mark"),
    [
        ("rewritten", "ROOT %sum"),
        ("hlo", "fusion("),
        ("hlo-backend", "is_scheduled=true"),
        ("html", "<html>"),
        ("llvm-before-optimizations", "define "),
        ("llvm", "define "),
    ],
)
def test_stages(stage, mark):
    assert stage in opt("--list-stages").stdout.split()
    assert mark in opt("--policy=default", f"--stage={stage}", hlo=SQUARES).stdout


def test_passes_runs_just_those_under_either_name():
    assert opt("--passes=hlo_dce", hlo=SQUARES).stdout.count("multiply(") == 2
    assert opt("--passes=cse,dce", hlo=SQUARES).stdout.count("multiply(") == 1


def test_every_listed_pass_runs():
    names = opt("--list-passes").stdout.split()
    assert "tanh" in opt(f"--passes={','.join(names)}", hlo=loop()).stdout


def test_defuser_undoes_fusion():
    fused = opt("--policy=default", hlo=SQUARES).stdout
    assert "fusion(" in fused
    assert "fusion(" not in opt("--passes=defuser", hlo=fused).stdout


def test_xla_flags_on_the_command_line_beat_the_environment(tmp_path):
    environment = {"XLA_FLAGS": f"--xla_dump_to={tmp_path}/loses --xla_dump_hlo_pass_re=cse"}
    opt("--actions=cse", f"--xla_dump_to={tmp_path}/wins", hlo=SQUARES, env=environment)
    assert not (tmp_path / "loses").exists()
    assert list((tmp_path / "wins").glob("*.cse.after_cse.*"))
