"""Cutting sites out, and the records of their choices."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import case_of, counting, fanned, pairwise
from hypothesis import given, settings
from hypothesis import strategies as st

from xla_ml.compiler.arguments import write_arguments
from xla_ml.compiler.messages import Decider
from xla_ml.compiler.plans import action_of
from xla_ml.corpus.from_jax import extract, lower_program
from xla_ml.corpus.random_programs import routine_program
from xla_ml.measure.jax_worker import JaxWorker
from xla_ml.measure.scorer import Scorer
from xla_ml.measure.site_labelling import Labelling
from xla_ml.measure.site_records import site_records
from xla_ml.measure.site_timing import time_sites
from xla_ml.measure.store import Store
from xla_ml.measure.survey import STOP, Survey

X = np.ones((64, 3), np.float32)


@pytest.fixture(scope="module")
def scorer():
    with Store(None) as store, Scorer(store, make_worker=JaxWorker) as made:
        yield made


@pytest.fixture
def survey(worker, tmp_path_factory):
    def make(hlo, arguments=None, **details):
        path = tmp_path_factory.mktemp("survey") / ("m.pb" if isinstance(hlo, bytes) else "m.hlo")
        path.write_bytes(hlo if isinstance(hlo, bytes) else hlo.encode())
        case = case_of(path, arguments=write_arguments(path, arguments or {}), **details)
        return Survey.of(worker, case, "runtime", "runtime", path.parent / "cuts")

    return make


def offering(found, action):
    return [site for site in found.sites if action in site.first.choices]


def layer(x):
    # The sort keeps it from fusing with what is around it.
    return jnp.sort(jnp.tanh(x @ (x[:3] + 1)), 0)


def test_a_layer_that_stands_in_two_models_is_timed_once(survey, scorer):
    # A cut is compiled under its program's settings.
    alike = {"forbidden": ("vector-bits=512", "no-llvm-unrolling", "no-library-reduce")}
    deep = survey(*extract(lambda x: layer(layer(layer(jnp.sort(x, 0)))), X), **alike)
    other = survey(*extract(lambda x: jnp.cumprod(layer(jnp.sort(x * x, 0)), 0), X), **alike)
    [site], [same] = (offering(found, "expand-dot") for found in (deep, other))
    assert (len(site.twins), len(same.twins)) == (3, 1)
    [(_, first)] = time_sites(scorer, [(deep, site)])
    timed = scorer.store.targets().total()
    assert time_sites(scorer, [(other, same)])[0][1] == first
    assert scorer.store.targets().total() == timed
    costs = first["expand-dot"].optimized
    assert min(costs.time_secs, costs.cpu_secs, costs.compile_secs) > 0


def test_a_factorisation_and_its_solves_are_one_site(survey):
    def solve_two(a, b):
        return jnp.linalg.solve(a, b), jnp.linalg.solve(a @ a, b)

    matrices = np.ones((500, 3, 3), np.float32)
    sites = offering(survey(*extract(solve_two, matrices, matrices)), "expand-linear-algebra")
    assert [site.features["site_instructions"] for site in sites for _ in site.twins] == [3, 3]


def test_a_large_array_that_is_read_a_row_at_a_time_does_not_make_a_loop_large(survey):
    def total(rows):
        return jax.lax.fori_loop(0, 20_000, lambda i, s: s + (rows * s[0])[i], rows[0])

    [loop] = offering(survey(*extract(total, np.ones((20_000, 4), np.float32))), "one-kernel")
    assert loop.features["site_parallel_share"] < 0.1
    assert loop.features["site_trip_cost"] < 1000


def test_a_cut_ends_whatever_its_inputs_and_calls_nobody_back(survey, scorer):
    def until_negative(x):
        x = jax.pure_callback(np.negative, x, x)
        return jax.lax.while_loop(
            lambda s: s[0].sum() > -1e30, lambda s: (s[0] * s[1], s[1]), (x, x)
        )

    found = survey(*extract(until_negative, X))
    [loop] = offering(found, "one-kernel")
    assert b"callback" not in found.subject_of(loop).path.read_bytes()
    assert "one-kernel" in time_sites(scorer, [(found, loop)])[0][1]


def test_a_choice_is_made_at_its_own_site_and_the_policy_goes_on_from_there(survey, worker):
    def decay(x):
        return jax.lax.fori_loop(0, 5000, lambda _, y: jnp.tanh(y @ y) + y.T, x)

    found = survey(*extract(decay, np.ones((6, 6), np.float32)))
    [site] = offering(found, "expand-dot")
    plans = {a: [*map(action_of, p.plan)] for a, p in found.programs(worker, site, b"").items()}
    assert "expand-dot" not in plans[STOP]
    assert plans["expand-dot"][0] == "expand-dot"
    assert {"one-kernel", "few-kernels"} & {*plans[STOP], *plans["expand-dot"]}


@settings(max_examples=6)
@given(st.integers(1000, 10_000))
def test_every_choice_computes_what_its_cut_does(survey, worker, seed):
    found = survey(lower_program(routine_program(seed))[0])
    for site in [site for site in found.sites if site.first.cut][:2]:
        for program in found.programs(worker, site, b"").values():
            checked = worker.measure(found.subject_of(site), program.plan)
            assert not checked.mismatch or checked.stock_is_unstable


def test_a_setting_is_timed_on_the_whole_program(survey, worker):
    found = survey(fanned())
    [site] = offering(found, "no-library-dot")
    assert found.subject_of(site) == found.case.subject
    programs = found.programs(worker, site, b"")
    assert ["individual_dot" in p.xla_flags for p in programs.values()] == [False, True]


def test_an_overruling_finds_its_site_by_key_at_another_size(survey, worker, save):
    [site] = offering(survey(counting()), "one-kernel")
    larger = save(counting().replace("400", "500"))
    for action in (STOP, "one-kernel"):
        plan = worker.decide(larger, Decider(policy="runtime", overruled=site.taking(action))).plan
        assert ("one-kernel@0" in plan) == (action != STOP)


def test_a_trace_finds_the_loop_that_the_estimate_takes_for_short(survey, scorer, monkeypatch):
    monkeypatch.setattr("xla_ml.measure.survey._MOST_SITES_UNTRACED", 0)

    def program(x, trips):
        return jnp.exp(x).sum(0), jax.lax.fori_loop(0, trips, lambda _, y: jnp.tanh(y), x[0, :4])

    found = survey(*extract(program, np.ones((100, 300), np.float32), np.int32(1_000_000)))
    shares = [
        offering(each, "one-kernel")[0].share for each in (found, found.traced(scorer.worker))
    ]
    assert shares[0] < 0.5 < shares[1]


def test_records_survive_an_export_and_a_run_resumes(scorer, save, tmp_path):
    labelling, cases = Labelling(sites_per_module=2), [case_of(save(pairwise()))]
    assert labelling.run(scorer, cases) >= 2
    assert labelling.run(scorer, cases) == 0
    scorer.store.export(tmp_path / "export")
    with Store(None) as other:
        other.merge(tmp_path / "export")
        assert [*site_records(other)] == [*site_records(scorer.store)]
        target, record = next(site_records(other))
    assert target.xla_version.startswith("jaxlib-")
    assert record.features["threads"] == target.threads
    assert {"core_cache_bytes", "vector_bits", "site_runs"} <= record.features.keys()
