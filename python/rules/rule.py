"""A rule, and the file that holds rules."""

import hashlib
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xla_ml.compiler.binaries import CONFIGS
from xla_ml.errors import XlaMlError
from xla_ml.files import read_json, write_bytes
from xla_ml.rules.element_types import TYPES, Typing
from xla_ml.rules.terms import Malformed, Term, parse

RULES_VERSION = 1
SHIPPED_RULES = CONFIGS / "rules" / "rules.json"
# As in xla_ml_pass/rules/rule_set.cc.
_MOST_RULES = 10_000
_SEAL_DIGITS = 16


@dataclass(frozen=True)
class TypeClass:
    """Names that share one type, which may be any of `types`."""

    names: tuple[str, ...]
    types: tuple[str, ...]

    def __str__(self) -> str:
        return f"{' '.join(self.names)}: {' '.join(self.types)}"

    @classmethod
    def parse(cls, text: str) -> "TypeClass":
        names, _, types = (side.split() for side in text.partition(":"))
        if not names or not types or not {*types} <= {*TYPES}:
            raise Malformed(f"{text!r} must be like 'x a: s32 s64', of {' '.join(TYPES)}")
        return cls(tuple(names), tuple(types))


@dataclass(frozen=True)
class Rule:
    pattern: Term
    replacement: Term
    conditions: tuple[Term, ...]
    classes: tuple[TypeClass, ...]
    found_by: str = ""

    def __str__(self) -> str:
        given = f"  if {', '.join(map(str, self.conditions))}" if self.conditions else ""
        return f"{self.pattern} => {self.replacement}{given}"

    def typings(self) -> Iterator[Typing]:
        for types in itertools.product(*(shared.types for shared in self.classes)):
            pairs = zip(self.classes, types, strict=True)
            yield {name: type_ for shared, type_ in pairs for name in shared.names}

    @property
    def seal(self) -> str:
        """Of all that the proof is about, so that the compiler can tell an edited rule."""
        statement = self.pattern, self.replacement, *self.conditions, *self.classes
        text = ";".join(map(str, statement)).replace(" ", "")
        return hashlib.sha256(text.encode()).hexdigest()[:_SEAL_DIGITS]


def read_rules(path: Path, needs_proofs: bool = True) -> list[Rule]:
    entries = read_json(path, RULES_VERSION).get("rules")
    if not isinstance(entries, list) or len(entries) > _MOST_RULES:
        raise XlaMlError(f'{path}: "rules" must be a list of at most {_MOST_RULES}')
    rules = []
    for number, entry in enumerate(entries, 1):
        try:
            rules.append(_rule_of(entry))
            if needs_proofs and entry.get("proof") != rules[-1].seal:
                fault = "changed since it was" if "proof" in entry else "not been"
                raise Malformed(f"it has {fault} proved; run `xla-ml rules prove` on the file")
        except Malformed as error:
            raise XlaMlError(f"{path}: rule {number}: {error}") from None
    return rules


def write_proved_rules(path: Path, rules: Sequence[Rule]) -> None:
    """Seals each, so the prover must have accepted them."""

    def text_of(rule: Rule) -> str:
        fields = {
            "from": str(rule.pattern),
            "to": str(rule.replacement),
            "if": [*map(str, rule.conditions)],
            "types": [*map(str, rule.classes)],
            "found_by": rule.found_by,
            "proof": rule.seal,
        }
        lines = (
            f'"{key}": {json.dumps(value)}'
            for key, value in fields.items()
            if value or key == "types"
        )
        return "\n {" + ",\n  ".join(lines) + "}"

    listed = ",\n".join(map(text_of, rules))
    write_bytes(path, f'{{"version": {RULES_VERSION}, "rules": [{listed}\n]}}\n'.encode())


def _rule_of(entry: Any) -> Rule:
    if not isinstance(entry, dict) or not all(type(entry.get(k)) is str for k in ("from", "to")):
        raise Malformed('it needs the terms "from" and "to"')
    if unknown := entry.keys() - {"from", "to", "if", "types", "found_by", "proof"}:
        raise Malformed(f"a rule has no field {min(unknown)!r}")
    conditions, classes = entry.get("if", []), entry.get("types")
    for key, texts in (("if", conditions), ("types", classes)):
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            raise Malformed(f'"{key}" must be a list of strings')
    if entry.get("found_by", "") not in ("", "search", "model"):
        raise Malformed('"found_by" must be "search" or "model", or be left out')
    return Rule(
        parse(entry["from"]),
        parse(entry["to"]),
        tuple(map(parse, conditions)),
        tuple(map(TypeClass.parse, entry["types"])),
        entry.get("found_by", ""),
    )
