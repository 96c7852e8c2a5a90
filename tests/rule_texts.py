"""Rules that tests write by hand."""

from xla_ml.rules.prover import objection_to
from xla_ml.rules.rule import Rule, TypeClass, write_proved_rules
from xla_ml.rules.terms import parse


def rule(text, *classes):
    """From 'FROM => TO if CONDITION; CONDITION', and classes such as 'x y: s32 s64'."""
    sides, _, conditions = text.partition(" if ")
    terms = [*map(parse, sides.split("=>"))]
    given = tuple(map(parse, filter(None, conditions.split(";"))))
    return Rule(*terms, given, tuple(map(TypeClass.parse, classes)))


def proved_file(path, *rules):
    assert not any(map(objection_to, rules))
    write_proved_rules(path, rules)
    return path
