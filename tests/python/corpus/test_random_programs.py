import jax
import numpy as np
from helpers import xla_ml
from hypothesis import given, settings
from hypothesis import strategies as st

from xla_ml.corpus.idioms import idiom_program
from xla_ml.corpus.manifest import Corpus
from xla_ml.corpus.random_programs import random_program, routine_program

SEEDS = st.integers(0, 2**32)


@settings(max_examples=15)
@given(SEEDS, st.sampled_from([random_program, routine_program, idiom_program]))
def test_a_random_program_has_finite_outputs(seed, generate):
    program, rng = generate(seed), np.random.default_rng(seed)

    def fill(leaf):
        if leaf.dtype == np.uint32:
            return rng.integers(0, 2**32, leaf.shape, np.uint32)
        return rng.uniform(-1, 1, leaf.shape).astype(leaf.dtype)

    with jax.enable_x64(program.x64):
        outputs = jax.jit(program.function)(*jax.tree.map(fill, program.arguments))
    assert all(np.isfinite(np.asarray(output)).all() for output in jax.tree.leaves(outputs))


@given(SEEDS, st.sampled_from([random_program, idiom_program]))
def test_a_seed_decides_the_program(seed, generate):
    def text(program):
        with jax.enable_x64(program.x64):
            return str(jax.make_jaxpr(program.function)(*program.arguments))

    assert text(generate(seed)) == text(generate(seed))


def test_random_programs_are_for_training_only(tmp_path):
    output = f"--output_dir={tmp_path}"
    xla_ml("corpus", "random", "--count=2", "--seed=100", output)
    xla_ml("corpus", "idioms", "--count=1", "--seed=100", output)
    xla_ml("corpus", "builtin", "--module_filter=^random/seed0$", "--split=test", f"{output}/b")
    modules = Corpus.open(tmp_path).modules + Corpus.open(tmp_path / "b").modules
    names = "seed100", "seed101", idiom_program(100).variant, "seed0"
    assert {module.name for module in modules} == {f"random/{name}" for name in names}
    assert {module.split for module in modules} == {"train"}
    assert "training only" in xla_ml("corpus", "random", "--split=test", output, status=2).stderr
