"""Runs the commands and the Python in the manual's code blocks, on tiny inputs."""

import contextlib
import os
import re
import shlex
import shutil
import socket
import subprocess

import numpy as np
import pytest
from forked import xla_ml_forked
from helpers import CONFIGS, ROOT, XLA_ML, case_of, counting, make_corpus, opt, pairwise, python

from xla_ml.compiler.plans import FIXED_PLAN
from xla_ml.compiler.policies import policy_folder
from xla_ml.measure.scorer import Scorer
from xla_ml.measure.store import Store

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# These have tests of their own, or take many minutes by their nature.
ELSEWHERE = (
    "pip ",
    "make ",
    "ray ",
    "python tools/",
    "python3 tools/",
    "xla-ml validate --env=xla-memory-v0 docs",
)

LEARNING = ["Schedule.rounds=1", "Schedule.updates_per_round=1", "Teacher.most_programs=2"]
LEARNING += ["clone.steps=5", "Measuring.searches_per_round=0", "Exploring.sites_per_module=1"]
LEARNING += ["Fitting.steps=2", "Fitting.members=1"]
FEW_MODULES = "--module_filter=^(langevin/|stein_descent/n200_d2_steps10)"
# Added to a command, to make it short.
QUICK = {
    "sites": ["--sites_per_module=1"],
    "tune": ["--budget=1"],
    "train": [f"--gin_bindings={binding}" for binding in LEARNING],
    "hyperparameters": ["--trials=1", *(f"--gin_bindings={binding}" for binding in LEARNING)],
    "cost-model": ["--gin_bindings=Ranking.members=1", "--gin_bindings=Ranking.steps=2"],
    "evaluate": ["--measure_secs=0.01", "--max_regression=100"],
    "importance": ["--num_examples=2"],
    "random-search": ["--runtime=1"],
    "q-learning": ["--episodes=2"],
    "rules": ["--gin_bindings=Mining.rounds=[]", "--gin_bindings=Proposer.steps=1"],
}

SCRIPT = """
import jax
def f(x):
    return jax.nn.softmax(x * x + 1).cumsum()
jax.jit(f)(jax.numpy.ones(3))
"""
# What the pages leave to the reader.
GIVEN = """
import numpy as np
x = np.ones((8, 3), np.float32)
f = lambda x, power: x**power
model = lambda x, training: x * x
"""
BUILT_IN = """
from xla_ml.corpus.programs.recipes import *
from xla_ml.corpus.programs.numerics import *
from xla_ml.corpus.programs.shapes import *
"""


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if line.strip() and not line.startswith(ELSEWHERE)]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for name in ("module.hlo", "other.hlo", "FOLDER/m.hlo"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(pairwise())
    for name in ("module.pb", "model.mlir"):
        opt("--policy=default", "--stage=rewritten", "-o", folder / name, hlo=pairwise())
    opt(f"--plan_output={folder}/plan.json", hlo=pairwise())
    (folder / "script.py").write_text(SCRIPT)
    (folder / "ARGUMENTS").mkdir()
    np.save(folder / "ARGUMENTS/0.npy", np.ones((128, 3), np.float32))
    make_corpus(folder / "CORPUS", {"a": counting()})
    make_corpus(folder / "CORPUS", {"b": counting(2500)}, "test")
    shutil.copytree(policy_folder("runtime"), folder / "POLICY")
    with Store(folder / "STORE") as store, Scorer(store) as scorer:
        scorer.score(case_of(folder / "CORPUS/a/m.hlo"), FIXED_PLAN)
    for name in ("compiler_opt_configs", "bazel-bin", ".venv"):
        (folder / name).symlink_to(CONFIGS.with_name(name))
    return folder


def run(line, folder, stack):
    path = os.pathsep.join([str(XLA_ML.parent), os.environ["PATH"]])
    words = shlex.split(line, comments=True)
    if not words[0].endswith("xla-ml") or words[1] == "shell":
        shell = {"shell": True, "cwd": folder, "env": {**os.environ, "PATH": path}}
        done = subprocess.run(line, input="", capture_output=True, text=True, **shell)
        assert done.returncode == 0, (line, done.stderr)
    elif words[1] == "service":
        service = subprocess.Popen([XLA_ML, *words[1:]], stdout=subprocess.PIPE)
        stack.callback(service.kill)
        assert service.stdout.readline()
    else:
        # The cluster has its own test.
        words = [word for word in words if not word.startswith("--ray_address")]
        words = [re.sub(r"--module_filter=\^\(.*", FEW_MODULES, w) for w in words]
        xla_ml_forked(*words[1:], *QUICK.get(words[1], []), cwd=folder)


@pytest.mark.parametrize("page", [*filter(commands, PAGES)], ids=lambda page: page.stem)
def test_its_commands_run(page, inputs, tmp_path):
    folder = shutil.copytree(inputs, tmp_path / "page", symlinks=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    with contextlib.ExitStack() as stack:
        for line in commands(page):
            run(line.replace("50051", port), folder, stack)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.stem)
def test_its_python_runs(page, save, tmp_path, monkeypatch):
    save(pairwise())
    monkeypatch.chdir(tmp_path)
    given = GIVEN + (BUILT_IN if page.stem == "corpus" else "")
    python(save(given + "\n".join(blocks(page, "python")), "page.py"))


def test_its_table_of_rewrites_is_the_compilers():
    assert (ROOT / "docs/rewrites.md").read_text().endswith("\n\n" + opt("--list-rewrites").stdout)


def test_its_walk_through_a_rewrite_quotes_the_real_one():
    paths = "xla_ml_pass/rewrites/expand_dot.*", "tests/xla_ml_pass/rewrites/expand_dot_test.cc"
    sources = "".join(path.read_text() for pattern in paths for path in ROOT.glob(pattern))
    for quoted in blocks(ROOT / "docs/architecture.md", r"c\+\+")[:4]:
        assert quoted in sources


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_its_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
