"""Policies, the cache, tuning and falling back."""

import re
import shutil
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import CONFIGS, python

import xla_ml.jax
from xla_ml.jax import FallbackWarning, round_trip
from xla_ml.runtime import cache, tuning
from xla_ml.runtime.shared_worker import ask_compiler

pytestmark = pytest.mark.filterwarnings("error")

X = np.linspace(-1, 1, 400, dtype=np.float32)


def count(x):
    """Several times faster as one kernel."""
    return jax.lax.fori_loop(0, 3001, lambda _, x: -x, x)


def is_one_kernel(fast):
    return "xla_cpu_small_call" in fast.lower(X).compile().as_text()


def test_the_shipped_policy_decides_and_a_copy_of_it_agrees(tmp_path):
    folder = shutil.copytree(CONFIGS / "policies/runtime/saved_policy", tmp_path / "my policy")
    shipped, own = (xla_ml.jax.jit(count, policy=policy).explain(X) for policy in (None, folder))
    assert "from the runtime policy" in shipped and str(folder) in own
    assert shipped.splitlines()[1:] == own.splitlines()[1:]
    assert is_one_kernel(xla_ml.jax.jit(count))
    assert "from the size policy" in xla_ml.jax.jit(count, objective="size").explain(X)
    assert "no action" in xla_ml.jax.jit(count, policy="default").explain(X)


def test_the_flags_that_explain_gives_work_without_us(force_plan, save):
    force_plan("small-loops=64KiB", "skip=fusion")
    [flags] = re.findall('XLA_FLAGS="(.*)"', xla_ml.jax.jit(count).explain(X))
    script = """import jax
f = jax.jit(lambda x: jax.lax.fori_loop(0, 3001, lambda _, x: -x, x))
print("xla_cpu_small_call" in f.lower(jax.numpy.ones(400)).compile().as_text())"""
    assert python(save(script, "plain.py"), XLA_FLAGS=flags).stdout == "True\n"


def test_a_second_run_starts_no_child(force_plan, as_a_new_process, without_children):
    force_plan("inline+algsimp", "small-loops=64KiB")
    assert xla_ml.jax.jit(count).explain(X).plan
    as_a_new_process()
    without_children()
    assert is_one_kernel(xla_ml.jax.jit(count))


def test_the_key_has_the_program_the_policy_and_the_flags(plan_cache, monkeypatch):
    xla_ml.jax.jit(lambda x: x + 1)(X)
    xla_ml.jax.jit(lambda y: y + 1)(X)
    assert len(list(plan_cache.iterdir())) == 1
    assert xla_ml.jax.jit(lambda x: x + 2)(X)[0] == 1
    xla_ml.jax.jit(lambda x: x + 1, objective="size")(X)
    monkeypatch.setenv("XLA_FLAGS", "--xla_cpu_prefer_vector_width=128")
    xla_ml.jax.jit(lambda x: x + 1)(X)
    assert len(list(plan_cache.iterdir())) == 4


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:-9] + b"?" + b[-8:]]
)
def test_a_damaged_entry_is_made_again(damage, plan_cache, force_plan, as_a_new_process):
    force_plan("inline+algsimp", "small-loops=64KiB")
    xla_ml.jax.jit(count)(X)
    [entry] = plan_cache.iterdir()
    broken = damage(entry.read_bytes())
    entry.write_bytes(broken)
    shutil.rmtree(plan_cache.with_name(cache.EXECUTABLES))
    as_a_new_process()
    assert is_one_kernel(xla_ml.jax.jit(count))
    assert entry.read_bytes() != broken


def test_a_cache_that_cannot_be_written(save, monkeypatch):
    monkeypatch.setenv("XLA_ML_CACHE", str(save("a file", "cache")))
    assert is_one_kernel(xla_ml.jax.jit(count))


def test_the_cache_drops_its_oldest_entries(plan_cache, monkeypatch):
    xla_ml.jax.jit(lambda x: x + 1)(X)
    [old] = plan_cache.iterdir()
    monkeypatch.setattr(cache, "MOST_BYTES", 1)
    cache._allowances.clear()
    xla_ml.jax.jit(lambda x: x + 2)(X)
    assert not old.exists() and len(list(plan_cache.iterdir())) == 1


@pytest.mark.slow
def test_tuning_spares_donated_arguments_and_is_remembered(as_a_new_process, without_children):
    traced = []

    def function(x, unused, key):
        traced.append(1)
        return count(x), key

    def make():
        return xla_ml.jax.jit(function, policy="default", tune=4, donate_argnums=0)

    arguments = X, 2.0, jax.random.key(0)
    assert "not been tuned" in make().explain(*arguments)
    np.testing.assert_array_equal(make()(jnp.array(X) + 0, *arguments[1:])[0], -X)
    assert traced == [1]
    as_a_new_process()
    assert "from a search of 4 s" in make().explain(*arguments)
    without_children()
    np.testing.assert_array_equal(make()(*arguments)[0], -X)


@pytest.mark.slow
def test_tuning_finds_a_plan():
    def function(x):
        return jnp.cumsum(x[:, None] * x, 0)

    # Bytes are exact, and a loop is several times faster here, so timing does not decide.
    fast = xla_ml.jax.jit(function, objective="memory", tune=25)
    np.testing.assert_allclose(fast(X), function(X), atol=1e-3)
    ours, stock = (f.lower(X).compile().memory_analysis() for f in (fast, jax.jit(function)))
    assert "from a search" in fast.explain(X)
    assert ours.temp_size_in_bytes < stock.temp_size_in_bytes


def test_a_failed_search_leaves_the_policys_plan(monkeypatch):
    monkeypatch.setattr(tuning, "tune", lambda *_, **__: 1 / 0)
    fast = xla_ml.jax.jit(count, tune=5)
    with pytest.warns(FallbackWarning, match="no tuning, because .* division by zero"):
        np.testing.assert_array_equal(fast(X), -X)
    assert is_one_kernel(fast) and "from the runtime policy" in fast.explain(X)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ("abort", "crashed: on purpose"),
        ("hang", "took over 2 s"),
        ("blow-up", "blew the module up"),
        ("eat-memory", "went past the limit"),
        ("ill-type", "'ill-type' failed"),
    ],
)
def test_a_fault_in_our_compiler_gives_one_warning(
    action, cause, faulty_compiler, force_plan, monkeypatch
):
    monkeypatch.setenv("XLA_ML_MEMORY_MIB", "300")
    if action == "hang":
        ask_compiler(b"", lambda worker, _: (worker.info, setattr(worker, "timeout_secs", 2)))
    force_plan(action)
    fast = xla_ml.jax.jit(lambda x: x + 1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            np.testing.assert_array_equal(fast(X), X + 1)
    [warning] = caught
    assert cause in str(warning.message) and warning.filename == __file__
    assert "goes to stock XLA" in fast.explain(X)


def test_a_plan_that_fails_in_xlas_passes_is_dropped_by_the_child(faulty_compiler, force_plan):
    force_plan("break-lowering")
    fast = xla_ml.jax.jit(count)
    np.testing.assert_array_equal(fast(X), -X)
    assert not fast.explain(X).plan and "Dropped by a guard" in fast.explain(X)


def test_a_module_that_jaxlib_refuses_falls_back(force_plan, monkeypatch):
    force_plan("inline+algsimp")
    from_hlo = round_trip.from_hlo
    monkeypatch.setattr(round_trip, "from_hlo", lambda hlo, own: from_hlo(hlo[:99], own))
    fast = xla_ml.jax.jit(count)
    with pytest.warns(FallbackWarning, match="optimising it failed"):
        np.testing.assert_array_equal(fast(X), -X)
    assert "goes to stock XLA" in fast.explain(X)


def test_the_switch(monkeypatch, without_children):
    monkeypatch.setenv("XLA_ML_DISABLE", "1")
    without_children()
    fast = xla_ml.jax.jit(count, tune=30)
    assert is_one_kernel(fast) == is_one_kernel(jax.jit(count))
    assert "XLA_ML_DISABLE is set" in fast.explain(X)
