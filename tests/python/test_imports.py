"""What importing xla-ml brings with it."""

import pytest
from helpers import python


def test_jax_users_load_nothing_of_the_environment_or_tensorflow(save):
    script = (
        "import sys, xla_ml.jax\nassert not {'gymnasium', 'grpc', 'tensorflow'} & {*sys.modules}"
    )
    python(save(script, "script.py"))


@pytest.mark.parametrize(
    "modules", ["xla_ml, gymnasium", "gymnasium, xla_ml", "xla_ml.env.registration, gymnasium"]
)
def test_gymnasium_knows_the_environments_in_any_order(save, modules):
    python(save(f"import {modules}\ngymnasium.spec('xla-v0')", "script.py"))


def test_two_hooks_can_wait_for_one_module(save):
    script = """
from xla_ml.imports import after_import
calls = []
for number in (1, 2):
    after_import("wave", lambda number=number: calls.append(number))
assert not calls
import wave
assert calls == [1, 2]
"""
    python(save(script, "script.py"))
