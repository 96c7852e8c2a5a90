import json

import pytest
from helpers import SQUARES, make_corpus, opt, xla_ml
from rule_texts import proved_file, rule

from xla_ml.errors import XlaMlError
from xla_ml.rules.rule import read_rules

TWICE = rule("select(p, select(p, x, y), z) => select(p, x, z)", "p: pred", "x y z: f32")
NESTED = """HloModule nested
ENTRY main {
  p = pred[8] parameter(0)
  inner = f32[8] select(p, f32[8] parameter(1), f32[8] parameter(2))
  ROOT outer = f32[8] select(p, f32[8] select(p, inner, f32[8] parameter(3)), f32[8] parameter(4))
}"""


@pytest.fixture
def path(tmp_path):
    return proved_file(tmp_path / "rules.json", TWICE)


def edit(path, **fields):
    file = json.loads(path.read_text())
    file["rules"][0] = {k: v for k, v in (file["rules"][0] | fields).items() if v is not None}
    path.write_text(json.dumps(file))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"proof": None}, "rule 1: it has not been proved"),
        ({"to": "select(p, y, z)"}, "rule 1: it has changed since it was proved"),
        ({"types": ["p: pred", "x y z: f32 f64"]}, "changed since it was proved"),
        ({"if": ["p"]}, "changed since it was proved"),
        ({"from": "select(p, x"}, r"a \) is missing"),
        ({"from": "choose(p, x, y)"}, "there is no operation 'choose'"),
        ({"from": "select(p, x)"}, "select cannot take 2 operands"),
        ({"to": "0.5"}, "expected a letter or a whole number"),
        ({"to": "not(" * 600}, "over 2000 letters"),
        ({"to": 3}, 'needs the terms "from" and "to"'),
        ({"types": "f32"}, '"types" must be a list of strings'),
    ],
)
def test_python_and_the_compiler_refuse_a_rule_with_the_cause(path, fields, cause):
    edit(path, **fields)
    with pytest.raises(XlaMlError, match=cause):
        read_rules(path)
    said = opt(f"--rules={path}", hlo=SQUARES, status=1).stderr
    assert cause.replace("\\", "") in said and str(path) in said


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 1, "rules": [{"from": "sel', "not valid JSON"),
        ('{"version": 2, "rules": []}', "upgrade xla-ml"),
        ('{"version": 1}', '"rules" must be a list'),
    ],
)
def test_they_refuse_a_damaged_file(path, text, cause):
    path.write_text(text)
    with pytest.raises(XlaMlError, match=cause):
        read_rules(path)
    assert cause in opt(f"--rules={path}", hlo=SQUARES, status=1).stderr


def test_a_file_that_an_editor_saved_is_the_same_file(path):
    spaced = json.dumps(json.loads(path.read_text()), indent=4).replace("p, ", "p,  ")
    path.write_bytes(spaced.replace("\n", "\r\n").encode("utf-16"))
    assert read_rules(path) == [TWICE]
    fast = opt(f"--rules={path}", "--actions=combine", "--stage=rewritten", hlo=NESTED).stdout
    assert fast.count(" select(") == 1


def test_prove_seals_a_true_rule_and_leaves_a_false_one_as_it_was(path):
    edit(path, types=["p: pred", "x y z: f32 s8"])
    xla_ml("rules", "prove", f"--rules={path}")
    assert read_rules(path)[0].classes[1].types == ("f32", "s8")
    edit(path, to="select(p, y, z)")
    before = path.read_bytes()
    said = xla_ml("rules", "prove", f"--rules={path}", status=1).stderr
    assert "rule 1, select(p, select(p, x, y), z) => select(p, y, z): for p: pred" in said
    assert path.read_bytes() == before


def test_learn_does_not_write_over_a_file_that_holds_no_rules(tmp_path, save):
    corpus, notes = make_corpus(tmp_path / "corpus", {"nested": NESTED}), save("mine", "notes.json")
    said = xla_ml("rules", f"--data_path={corpus}", f"--output={notes}", status=1).stderr
    assert "not valid JSON" in said and notes.read_text() == "mine"


def test_list_counts_how_often_each_rule_fires(path, tmp_path):
    corpus = make_corpus(tmp_path / "corpus", {"nested": NESTED, "squares": SQUARES})
    _, row, total = xla_ml("rules", f"--rules={path}", f"--data_path={corpus}").stdout.splitlines()
    assert row.split()[:2] == ["2", "1"] and row.endswith(str(TWICE))
    assert total.startswith("1 of 1 rules fired in 2 modules")
