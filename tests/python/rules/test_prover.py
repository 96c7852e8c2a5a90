import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rule_texts import rule

from xla_ml.rules.prover import objection_to
from xla_ml.rules.rule import SHIPPED_RULES, read_rules
from xla_ml.rules.terms import ELEMENTWISE, Malformed, call, is_cheaper, operation_count, parse

SHIPPED = read_rules(SHIPPED_RULES)
INTEGERS, FLOATS = "x: s32", "x: f32"


def test_the_shipped_rules_are_proved_again():
    assert {str(each): why for each in SHIPPED if (why := objection_to(each))} == {}


def test_the_shipped_rules_are_distinct_and_cheaper():
    assert len({*map(str, SHIPPED)}) == len(SHIPPED) >= 50
    for each in SHIPPED:
        saves = operation_count(each.replacement) < operation_count(each.pattern)
        assert saves or is_cheaper(each.replacement, each.pattern), str(each)


def test_a_shipped_rule_fails_without_any_one_of_its_conditions():
    # A condition may be needed for only some of the types, or only to make the proof short.
    weakened = [
        dataclasses.replace(each, conditions=each.conditions[1:])
        for each in SHIPPED
        if each.conditions and operation_count(each.pattern) == 1
    ]
    assert len(weakened) > 10
    assert [str(each) for each in weakened if "it gives" not in objection_to(each)] == []


@pytest.mark.parametrize(
    ("broken", "mended", "classes"),
    [
        ("lt(x, add(x, 1)) => true", "lt(x, add(x, 1)) => true if lt(x, 100)", [INTEGERS]),
        ("lt(abs(x), 0) => false", "lt(abs(x), 0) => false if le(-5, x)", [INTEGERS]),
        ("divide(x, x) => 1", "divide(x, x) => 1 if lt(0, x)", ["x: s8 u8"]),
        ("divide(x, 0) => 0", "divide(x, 0) => -1", [INTEGERS]),
        ("remainder(x, 0) => 0", "remainder(x, 0) => x", [INTEGERS]),
        ("remainder(x, 4) => and(x, 3)", "remainder(x, 4) => and(x, 3) if le(0, x)", [INTEGERS]),
        ("shift-left(x, 32) => x", "shift-left(x, 32) => 0", [INTEGERS]),
        ("shift-right-arithmetic(x, 40) => 0", "shift-right-logical(x, 40) => 0", [INTEGERS]),
        ("to_x(to_s8(x)) => x", "to_x(to_s64(x)) => x", [INTEGERS]),
        ("to_x(to_f32(x)) => x", "to_x(to_f32(x)) => x if le(0, x); le(x, 255)", [INTEGERS]),
        ("eq(x, x) => true", "eq(x, x) => true if le(-inf, x)", [FLOATS]),
        ("not(lt(x, 0)) => le(0, x)", "not(lt(x, 0)) => le(0, x) if is-finite(x)", [FLOATS]),
        ("select(eq(x, 0), 0, x) => x", "select(eq(x, 0), 0, x) => x if le(1, x)", [FLOATS]),
        ("select(lt(x, 0), negate(x), x) => abs(x)", "abs(negate(x)) => abs(x)", [FLOATS]),
        ("add(x, 0) => x", "negate(negate(x)) => x", [FLOATS]),
        ("maximum(x, 0) => x if le(0, x)", "maximum(x, 0) => x if le(1, x)", [FLOATS]),
        ("select(ne(x, x), a, x) => x if ne(a, a)", "select(ne(x, x), x, x) => x", ["x a: f32"]),
        (
            "add(move_1(x), move_2(x)) => move_1(add(x, x))",
            "add(move_1(x), move_1(x)) => move_1(add(x, x))",
            [FLOATS],
        ),
        (
            "slice(pad(x, 0, i, j), k, l) => x",
            "slice(pad(x, 0, i, j), k, l) => x if eq(i, k)",
            [FLOATS],
        ),
        (
            "dynamic-slice(x, minimum(y, 3), i) => dynamic-slice(x, y, i)",
            "dynamic-slice(x, minimum(y, 3), i) => dynamic-slice(x, y, i) "
            "if le(size(x), add(i, 3))",
            [FLOATS, "y: s32 u32"],
        ),
        (
            "dynamic-slice(dynamic-update-slice(x, y, z), z, i) => slice(y, 0, i)",
            "dynamic-slice(dynamic-update-slice(x, y, z), z, i) => y",
            ["x y: f32", "z: s32"],
        ),
    ],
)
def test_it_rejects_a_broken_rule_with_a_counterexample(broken, mended, classes):
    assert "it gives" in objection_to(rule(broken, *classes))
    own = [text.replace(" a:", ":") for text in classes]
    assert objection_to(rule(mended, *own)) == ""


def test_a_rule_must_hold_for_each_of_its_types():
    objection = objection_to(rule("lt(x, 0) => false", "x: u32 s32"))
    assert objection.startswith("for x: s32, with x = 0x")


@pytest.mark.parametrize(
    ("text", "classes", "cause"),
    [
        ("add(x, y) => x if lt(y, 0); lt(0, y)", ["x y: s32"], "contradict"),
        ("add(x, 0) => y", [INTEGERS], "lacks y"),
        ("add(x, y) => x", [INTEGERS], "must list each"),
        ("add(x, y) => x", [INTEGERS, "y: s64"], "where s32 is needed"),
        ("add(x, 0) => lt(x, 0)", [INTEGERS], "where s32 is needed"),
        ("and(x, x) => x", [FLOATS], "does not take f32"),
        ("add(x, 256) => x", ["x: u8"], "cannot hold 256"),
        ("reshape(slice(x, 0, i)) => x", [FLOATS], "cannot be in a rule with slices"),
        ("negate(x) => slice(x, 0, 1)", [FLOATS], "has no axis"),
        ("negate(x) => move_1(x)", [FLOATS], "lacks move_1"),
        ("negate(a) => a", ["a: s32"], "operation on arrays"),
    ],
)
def test_it_says_what_is_wrong_with_a_rule_that_means_nothing(text, classes, cause):
    assert cause in objection_to(rule(text, *classes))


TERMS = st.recursive(
    st.sampled_from(["x", "a", "0", "-1", "-inf", "true"]).map(parse),
    lambda parts: st.sampled_from(sorted(ELEMENTWISE.keys() - {"to"})).flatmap(
        lambda name: st.tuples(*[parts] * ELEMENTWISE[name]).map(lambda own: call(name, *own))
    ),
    max_leaves=8,
)


@given(TERMS)
def test_a_term_reads_back(term):
    assert parse(str(term)) == term


@given(TERMS, st.data())
def test_a_term_that_is_cut_short_is_refused(term, data):
    text = str(call("negate", term))
    with pytest.raises(Malformed):
        parse(text[: data.draw(st.integers(2, len(text) - 1))])
