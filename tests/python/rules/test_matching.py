"""The compiler's matcher, on rules of each kind. Every result must have stock XLA's bits."""

import json
import re

import pytest
from helpers import opt
from rule_texts import proved_file, rule

FLOOR = rule("maximum(x, 0) => x if le(0, x)", "x: s32")


@pytest.fixture
def combined(tmp_path):
    """Returns the opcodes after `combine`, or None if no rule fired."""

    def run(rules, body, before=""):
        flags = [f"--rules={proved_file(tmp_path / 'rules.json', *rules)}", "--actions=combine@0"]
        hlo = f"HloModule m\n{before}\nENTRY main {{\n{body}\n}}"
        output = tmp_path / "out.hlo"
        report = opt(*flags, "--measure", "--measure_secs=0.001", hlo=hlo).stdout
        assert json.loads(report)["outputs_agree"] and json.loads(report)["largest_error"] == 0
        opt(*flags, "--stage=rewritten", "-o", output, hlo=hlo)
        opcodes = re.findall(r" ([a-z-]+)\(", output.read_text())
        return opcodes if json.loads(report)["actions"] else None

    return run


def floored(source, type_="s32"):
    return f"""{source}
        zero = {type_}[] constant(0)
        zeros = {type_}[6] broadcast(zero), dimensions={{}}
        ROOT y = {type_}[6] maximum(zeros, x)"""


def test_a_rule_applies_only_where_its_condition_is_known_to_hold(combined):
    assert "maximum" not in combined([FLOOR], floored("x = s32[6] iota(), iota_dimension=0"))
    assert combined([FLOOR], floored("x = s32[6] parameter(0)")) is None


def test_a_rule_applies_only_to_the_types_that_it_was_proved_for(combined):
    assert combined([FLOOR], floored("x = s64[6] iota(), iota_dimension=0", "s64")) is None


@pytest.mark.parametrize(
    ("first", "step", "limit", "fires"),
    [(0, 1, 5, True), (-1, 1, 5, False), (3, -1, 0, True), (3, -1, -1, False)],
)
def test_a_loops_counter_has_bounds(combined, first, step, limit, fires):
    before = f"""
      body {{
        state = (s32[], s32[]) parameter(0)
        i = s32[] get-tuple-element(state), index=0
        total = s32[] get-tuple-element(state), index=1
        step = s32[] constant({step})
        zero = s32[] constant(0)
        ROOT next = tuple(s32[] add(i, step), s32[] xor(total, s32[] maximum(i, zero)))
      }}
      test {{
        state = (s32[], s32[]) parameter(0)
        i = s32[] get-tuple-element(state), index=0
        limit = s32[] constant({limit + step})
        ROOT more = pred[] compare(i, limit), direction={"LT" if step > 0 else "GT"}
      }}"""
    body = f"""start = tuple(s32[] constant({first}), s32[] parameter(0))
        ROOT end = (s32[], s32[]) while(start), condition=test, body=body"""
    assert (combined([FLOOR], body, before) is not None) == fires


def test_a_sum_that_may_overflow_has_no_bounds(combined):
    source = """i = s32[6] iota(), iota_dimension=0
        most = s32[] constant(2147483645)
        mosts = s32[6] broadcast(most), dimensions={}
        x = s32[6] add(i, mosts)"""
    assert combined([FLOOR], floored(source)) is None


def test_a_rule_is_left_where_it_would_add_work(combined):
    common = rule("xor(and(x, y), and(x, z)) => and(x, xor(y, z))", "x y z: s32")
    body = """x = s32[6] parameter(0)
        a = s32[6] and(x, s32[6] parameter(1))
        b = s32[6] and(s32[6] parameter(2), x)
        c = s32[6] xor(a, b)"""
    assert combined([common], f"{body}\nROOT all = tuple(c)").count("and") == 1
    assert combined([common], f"{body}\nROOT all = tuple(a, b, c)") is None


def test_moves_of_one_name_must_take_the_same_elements(combined):
    sunk = rule("xor(move_1(x), move_1(y)) => move_1(xor(x, y))", "x y: s32")
    body = """a = s32[4,4] reverse(s32[4,4] parameter(0)), dimensions={0}
        b = s32[4,4] reverse(s32[4,4] parameter(1)), dimensions={AXIS}
        ROOT c = s32[4,4] xor(a, b)"""
    assert combined([sunk], body.replace("AXIS", "0")).count("reverse") == 1
    assert combined([sunk], body.replace("AXIS", "1")) is None


def test_reshapes_take_the_dimensions_that_they_need(combined):
    undone = rule("reshape(add(reshape(x), y)) => add(x, reshape(y))", "x y: f32")
    body = """a = f32[12] add(f32[12] reshape(f32[3,4] parameter(0)), f32[12] parameter(1))
        ROOT b = f32[DIMS] reshape(a)"""
    assert combined([undone], body.replace("DIMS", "3,4")).count("reshape") == 1
    assert combined([undone], body.replace("DIMS", "4,3")) is None


def test_a_rule_along_an_axis_takes_any_rank_but_only_one_axis(combined):
    joined = rule(
        "concatenate(not(pad(x, a, i, j)), not(y)) => not(concatenate(pad(x, a, i, j), y))",
        "x a y: s32",
    )
    body = """a = s32[2,4,4] pad(s32[2,1,4] parameter(0), s32[] constant(7)), padding=0_0x1_2x0_0
        b = s32[2,4,4] not(s32[2,4,4] parameter(1))
        ROOT c = concatenate(s32[2,4,4] not(a), b), dimensions={AXIS}"""
    assert combined([joined], body.replace("AXIS", "1")).count("not") == 1
    assert combined([joined], body.replace("AXIS", "2")) is None


def test_sizes_are_worked_out_and_checked(combined):
    padded = rule(
        "slice(negate(pad(x, a, i, j)), k, l) => pad(negate(x), negate(a), subtract(i, k), 0) "
        "if eq(l, add(i, size(x)))",
        "x a: s32",
    )
    body = """a = s32[2,9] pad(s32[2,4] parameter(0), s32[] constant(7)), padding=0_0x3_2
        ROOT b = s32[2,LENGTH] slice(s32[2,9] negate(a)), slice={[0:2], [SPAN]}"""

    def sliced(start, end):
        return body.replace("SPAN", f"{start}:{end}").replace("LENGTH", str(end - start))

    assert "slice" not in combined([padded], sliced(1, 7))
    assert combined([padded], sliced(1, 8)) is None
    assert combined([padded], sliced(4, 7)) is None


@pytest.mark.parametrize(("type_", "fires"), [("u32", True), ("u8", False)])
def test_a_start_never_becomes_narrow(combined, type_, fires):
    direct = rule(
        "dynamic-slice(x, to_T(y), i) => dynamic-slice(x, y, i)", "x: f32", "T: s64", "y: u8 u32"
    )
    body = f"""start = s64[] convert({type_}[] parameter(1))
        ROOT b = f32[2,3] dynamic-slice(f32[2,300] parameter(0), s64[] constant(0), start),
            dynamic_slice_sizes={{2,3}}"""
    assert (combined([direct], body) is not None) == fires


def test_rules_that_undo_each_other_come_to_an_end(combined):
    swaps = [rule("xor(x, or(y, z)) => xor(or(z, y), x)", "x y z: s32")]
    body = "ROOT a = xor(s32[6] parameter(0), s32[6] or(s32[6] parameter(1), s32[6] parameter(2)))"
    assert combined(swaps, body).count("xor") == 1
