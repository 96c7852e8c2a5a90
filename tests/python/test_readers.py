"""Every reader of ours, on files as people save them and on damaged ones."""

import contextlib
import json
import os
import random
import re
import shutil

import numpy as np
import pytest
from helpers import CONFIGS, SQUARES, counting, make_corpus, opt
from hypothesis import given, settings
from hypothesis import strategies as st

from xla_ml.compiler.arguments import read_folder
from xla_ml.compiler.messages import Subject, Timer
from xla_ml.compiler.policies import policy_folder
from xla_ml.compiler.training_log import read_log
from xla_ml.corpus.manifest import MANIFEST, Corpus
from xla_ml.env.states import Command, read_states
from xla_ml.errors import XlaMlError
from xla_ml.evaluation.report import Report
from xla_ml.measure.case import Case
from xla_ml.measure.scorer import Scorer
from xla_ml.measure.store import Store

# A longer search: XLA_ML_TEST_FUZZ=1000 pytest tests/python/test_readers.py
FUZZ = settings(max_examples=int(os.environ.get("XLA_ML_TEST_FUZZ", "30")))
PLAN = '{\n "version": 1,\n "actions": ["cse"]\n}\n'
STATES = "benchmark,reward,walltime,commandline\né.hlo,0.5,1,hlo-opt-ml --actions=cse é.hlo\n"

SAVED = {
    "bom-crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank-lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "log-prefix": lambda text: re.sub("(?m)^", "I0521 12:04:45.883 15 a.py:18] ", text).encode(),
    "fence": lambda text: f"Here it is:\n```json\n{text}```\n".encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(save, tmp_path, way):
    plan = save(SAVED[way](PLAN), "é plan.JSON")
    assert opt(f"--plan={plan}", "--stage=rewritten", hlo=SQUARES).stdout.count("multiply") == 1
    assert read_states(save(SAVED[way](STATES), "é a.CSV")) == read_states(save(STATES, "b.csv"))
    save(SQUARES, "é a/m.HLO")
    save(SAVED[way]('{\n "modules": ["é a/m"]\n}\n'), MANIFEST)
    assert [m.path for m in Corpus.open(tmp_path).modules] == [tmp_path / "é a/m.HLO"]


@pytest.mark.parametrize("way", SAVED)
def test_a_gin_file_and_what_it_includes(save, way):
    import gin
    from absl import flags

    from xla_ml.cli import gin_flags

    name = f"pair_{way.replace('-', '_')}"

    @gin.configurable(name)
    def pair(first=0, second=0):
        return first, second

    save(SAVED[way](f"{name}.first = 1\n"), f"é {way}.gin")
    config = save(SAVED[way](f"include 'é {way}.gin'\n{name}.second = 2\n"), "a.GIN")
    try:
        flags.FLAGS(["test", f"--gin_files={config}"])
        gin_flags.parse()
        assert pair() == (1, 2)
    finally:
        flags.FLAGS["gin_files"].unparse()
        gin.clear_config()


PIECES = [b"", b"\0", b"\xff\xfe", b'"', b"[", b"}", b"-1", b"null", b"9" * 25, b"\n", b"..."]
VALUES = [None, -1, 1e308, 2**40, "", "x", [], [[]], [1, "a"], {}, {"a": None}, True]


@st.composite
def damaged(draw, original):
    """Cut, overwritten or spliced; or, if it starts with JSON, with a value of another type."""
    data = bytearray(original)
    head, newline, rest = original.partition(b"\n")
    for start, end in ((original, b""), (head, newline + rest)):
        with contextlib.suppress(ValueError):
            if isinstance(value := json.loads(start), dict) and draw(st.booleans()):
                return json.dumps(_retyped(draw, value)).encode() + end
    for _ in range(draw(st.integers(1, 3))):
        at = random.Random(draw(st.integers())).randrange(len(data) + 1)
        length = draw(st.sampled_from([0, 1, 1, 1, 4, 40, len(data)]))
        data[at : at + length] = draw(st.sampled_from(PIECES) | st.binary(min_size=1, max_size=1))
    return bytes(data)


def _retyped(draw, value):
    if not isinstance(value, dict | list) or not value or draw(st.integers(0, 5)) == 5:
        return draw(st.sampled_from(VALUES))
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    value[key] = _retyped(draw, value[key])
    return value


@pytest.fixture(scope="module")
def readers(tmp_path_factory, worker):
    """For each format, a sound file and what reads it."""
    folder = tmp_path_factory.mktemp("sound")
    corpus = make_corpus(folder / "corpus", {"a": counting(10)})
    [module] = Corpus.open(corpus).modules
    hlo, case = module.path, Case(module)
    (folder / "states.csv").write_text(STATES)
    shutil.copy(hlo, folder / "m.hlo")
    for name in ("m.pb", "m.mlir", "m.mlirbc"):
        opt(hlo, "--policy=default", "--stage=rewritten", "-o", folder / name)
    (folder / "m.pbtxt").write_text(opt(hlo, "--emit-proto").stdout)
    opt(hlo, f"--plan_output={folder}/plan.json", f"--training_log={folder}/log")
    (folder / "arguments").mkdir()
    np.save(folder / "arguments/1.npy", np.float32(1))
    shutil.copy(CONFIGS / "cost_model/model.json", folder)
    shutil.copytree(policy_folder("runtime"), folder / "policy")
    report = json.loads((CONFIGS.parent / "docs/reports/applications.json").read_text())
    (folder / "report.json").write_text(
        json.dumps({**report, "rows": report["rows"][:1], "summary": 0})
    )
    with Store(folder / "store") as store:
        Scorer(store, Timer(0, 1), make_worker=lambda _: worker).score(case, ("skip=fusion",))
        store.export(folder / "export.xz")

    def read_store(path, export=None):
        with Store(path) as store:
            if export:
                store.merge(export)
            store.targets()
            Scorer(store, make_worker=lambda _: worker).known(case)

    def read_arguments(path):
        with contextlib.suppress(XlaMlError):
            read_folder(path.parent)
        # The worker keeps the arguments until another module is named.
        worker.inspect(hlo)
        worker.measure(Subject(hlo, 1, path.parent), ())

    def read_plan(path):
        done = opt(hlo, f"--plan={path}", "--stage=rewritten", status=(0, 1))
        if done.returncode:
            raise XlaMlError(done.stderr)

    return folder, {
        **dict.fromkeys(["m.hlo", "m.pb", "m.pbtxt", "m.mlir", "m.mlirbc"], worker.inspect),
        "plan.json": read_plan,
        "log": read_log,
        "states.csv": lambda path: [Command.parse(s.commandline) for s in read_states(path)],
        f"corpus/{MANIFEST}": lambda path: Corpus.open(path.parent).select("all"),
        "arguments/1.npy": read_arguments,
        "report.json": Report.load,
        "store": read_store,
        "export.xz": lambda path: read_store(None, path),
        # The worker keeps a model until another is named.
        "model.json": lambda path: (worker.predict(hlo, ()), worker.predict(hlo, (), str(path))),
        **dict.fromkeys(POLICY_FILES, lambda _: worker.rewrite(hlo, str(folder / "policy"))),
    }


POLICY_FILES = [
    "policy/policy_spec.json",
    "policy/output_spec.json",
    "policy/saved_model.pb",
    "policy/variables/variables.index",
]
FORMATS = ["m.hlo", "m.pb", "m.pbtxt", "m.mlir", "m.mlirbc", "plan.json", "log", "states.csv"]
FORMATS += [
    f"corpus/{MANIFEST}",
    "arguments/1.npy",
    "report.json",
    "store",
    "export.xz",
    "model.json",
]


@pytest.mark.parametrize("name", [*FORMATS, *POLICY_FILES])
def test_a_damaged_file_is_read_or_gets_a_message(readers, name):
    path, read = readers[0] / name, readers[1][name]
    sound = path.read_bytes()
    read(path)
    refusals = []
    # These start a process, or load a network.
    examples = FUZZ.max_examples // (4 if name.startswith(("plan", "policy")) else 1)

    @settings(FUZZ, max_examples=examples)
    @given(damaged(sound))
    def check(contents):
        path.write_bytes(contents)
        try:
            read(path)
        except XlaMlError as error:
            refusals.append(str(error))

    try:
        check()
    finally:
        path.write_bytes(sound)
    assert refusals
    # XLA's own readers can abort. Ours must not, and every message names the file.
    assert name.startswith("m.") or not [message for message in refusals if "crashed" in message]
    assert not [
        m for m in refusals if str(readers[0]) not in m and name not in ("states.csv", "store")
    ]
