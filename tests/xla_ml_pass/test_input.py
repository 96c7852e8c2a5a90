import os
import re
from pathlib import Path

import pytest
from helpers import ROOT, SQUARES, loop, opt
from hypothesis import given
from hypothesis import strategies as st

from xla_ml.compiler.messages import Decider
from xla_ml.compiler.policies import policy_folder
from xla_ml.errors import CompilerError

AS_READ = ("--policy=default", "--stage=rewritten")
CONSTANT = "HloModule c\nENTRY main {\n  ROOT c = s32[40] constant({%s})\n}\n"
PUBLIC_HLO = Path(os.environ.get("XLA_ML_TEST_HLO", ROOT.parent / "shared" / "hlo"))


@pytest.mark.parametrize(
    "saved",
    [
        SQUARES.replace("\n", "\r\n").encode("utf-8-sig"),
        SQUARES.replace("\n", "\r\n").encode("utf-16"),
        f"It's this one:\n\n```hlo\n{SQUARES}```\nThanks!\n".encode(),
        re.sub(r"(?m)^", "I0521 12:04:45.883483 1509 service.cc:186] ", SQUARES).encode(),
    ],
    ids=["bom-crlf", "utf16", "fence", "log-prefix"],
)
def test_text_as_people_save_it_reads_like_clean_text(save, saved):
    path = save(saved, "mój module.TXT")
    assert opt(path, *AS_READ).stdout == opt(*AS_READ, hlo=SQUARES).stdout


def test_every_format_keeps_large_constants(save, tmp_path):
    numbers = ", ".join(map(str, range(40)))
    text = save(CONSTANT % numbers)
    opt(text, *AS_READ, "-o", tmp_path / "module.PB")
    text_proto = save(opt(text, "--emit-proto").stdout, "module.pbtxt")
    for path in (text, tmp_path / "module.PB", text_proto):
        assert numbers in opt(path, *AS_READ).stdout


def test_a_module_proto_may_come_wrapped(save):
    module = opt("--emit-proto", hlo=SQUARES).stdout
    for wrapped in (f"hlo_module {{ {module} }}", f"hlo {{ hlo_module {{ {module} }} }}"):
        assert "multiply" in opt(save(wrapped, "m.pbtxt"), *AS_READ).stdout


@pytest.mark.parametrize(
    ("contents", "name", "message"),
    [
        ("", "m.hlo", r"m\.hlo: it is empty"),
        (b"\x00\x01\x02", "m.hlo", r"m\.hlo: it is binary"),
        (SQUARES.replace("add(", "adder("), "m.hlo", r"m\.hlo:6: .*adder"),
        (SQUARES.replace("b = f32[64]", "b = f32[63]"), "m.hlo", r"(?s)m\.hlo:5: .*f32\[63\]"),
        (SQUARES[:70], "m.hlo", r"m\.hlo:4: "),
        (CONSTANT % "...", "m.hlo", r"m\.hlo:3: .*--xla_dump_large_constants"),
        (CONSTANT % "1, 2, /* and on */ ...", "m.hlo", r"m\.hlo:3: .*--xla_dump_large_constants"),
        (b"", "m.pb", r"m\.pb: it is empty"),
        (b"\xff\xff\xff", "m.pb", r"m\.pb: it is not an HloSnapshot"),
        ('name: "m"\nnonsense: 1\n', "m.pbtxt", r"m\.pbtxt:2: .*nonsense"),
    ],
)
def test_bad_input_names_the_file_the_line_and_the_cause(save, contents, name, message):
    output = save("precious", "out.hlo")
    done = opt(save(contents, name), "-o", output, status=1)
    assert re.search(message, done.stderr), done.stderr
    assert output.read_text() == "precious"


def test_dots_in_a_comment_or_a_name_are_not_an_elided_constant():
    hlo = SQUARES.replace("add(a, b)", 'add(a, b), metadata={op_name="{...}"} // {...}')
    assert "add" in opt(*AS_READ, hlo=hlo).stdout


def test_missing_files_are_named(tmp_path):
    assert "absent.hlo: No such file" in opt(tmp_path / "absent.hlo", status=1).stderr
    assert "cannot write" in opt("-o", tmp_path / "no/folder", hlo=SQUARES, status=1).stderr


@given(cut=st.integers(20, len(loop()) - 5))
def test_truncated_text_never_aborts(save, worker, cut):
    try:
        assert worker.inspect(save(loop()[:cut])).instructions > 0
    except CompilerError as error:
        assert re.search(r"module\.hlo:\d+: ", str(error))


def test_parts_of_a_split_file_keep_their_line_numbers():
    done = opt("--split-input-file", *AS_READ, hlo=f"{SQUARES}// -----\n{loop()}")
    assert re.findall(r"HloModule (\w+)", done.stdout) == ["squares", "loop"]
    broken = f"{SQUARES}// -----\n{SQUARES.replace('add(', 'adder(')}"
    assert "<stdin>:14:" in opt("--split-input-file", hlo=broken, status=1).stderr


@pytest.mark.skipif(not PUBLIC_HLO.exists(), reason="set XLA_ML_TEST_HLO to a folder of HLO")
def test_public_modules_get_a_plan_or_a_reason(worker):
    paths = sorted(path for path in PUBLIC_HLO.rglob("*") if path.suffix in (".hlo", ".txt"))
    assert paths
    for path in paths:
        try:
            assert len(worker.trace(path, Decider(policy=str(policy_folder("runtime"))))) > 0
        except CompilerError as error:
            assert "{...}" in str(error)
