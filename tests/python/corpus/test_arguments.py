import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import SQUARES, xla_ml

from xla_ml.compiler.arguments import digest_of, read_arguments, write_arguments
from xla_ml.corpus import from_jax
from xla_ml.corpus.builder import Extracted, add_modules
from xla_ml.corpus.manifest import Corpus
from xla_ml.errors import XlaMlError


def squares(value=None):
    arguments = {} if value is None else {0: np.full(64, value, np.float32)}
    return Extracted("f", "squares", SQUARES.encode(), ".hlo", arguments=arguments)


def test_other_arguments_make_another_module(tmp_path):
    add_modules(tmp_path, [squares(), squares(1)])
    tally = add_modules(tmp_path, [squares(1), squares(2), squares(3), squares()])
    assert (tally.added, tally.duplicates) == (2, 2)
    plain, *others = Corpus.open(tmp_path).modules
    assert (plain.arguments, plain.arguments_digest) == (None, "")
    assert [np.load(module.arguments / "0.npy")[0] for module in others] == [1, 2, 3]


@pytest.mark.parametrize("source", ["combine", "hlo"])
def test_arguments_are_carried_over_unless_they_are_refused(tmp_path, source):
    add_modules(tmp_path / "a", [squares(1)])
    xla_ml("corpus", source, tmp_path / "a", f"--output_dir={tmp_path}/b")
    xla_ml("corpus", source, tmp_path / "a", f"--output_dir={tmp_path}/c", "--nokeep_arguments")
    a, b, c = (Corpus.open(tmp_path / name).modules[0] for name in "abc")
    assert a.arguments_digest == b.arguments_digest == digest_of(read_arguments(b.path)) != ""
    assert c.arguments is None
    assert not list((tmp_path / "c").rglob("*.npy"))


def test_arrays_are_stored_in_c_order_and_keep_their_digest(tmp_path):
    arrays = {0: np.ones((2, 3)).T, 2: np.ones(3, jnp.bfloat16), 10: np.array(True)}
    write_arguments(tmp_path / "m.pb", arrays)
    stored = read_arguments(tmp_path / "m.pb")
    assert stored[0].flags.c_contiguous
    assert (stored[2].dtype.str, stored[10].shape) == ("|V2", ())
    assert digest_of(stored) == digest_of(arrays)


@pytest.mark.parametrize(("name", "message"), [("x.npy", "number"), ("0.npy", "numpy.save")])
def test_a_bad_argument_file_is_refused(save, tmp_path, name, message):
    save("text", f"m.arguments/{name}")
    with pytest.raises(XlaMlError, match=message):
        read_arguments(tmp_path / "m.pb")


def test_jax_arguments_are_numbered_as_the_module_takes_them():
    def function(unused, size, pair, key, scale):
        return pair["a"] * pair["b"] * scale + jax.random.normal(key, (size,))

    pair = {"a": jax.ShapeDtypeStruct((3,), jnp.float32), "b": np.arange(3.0)}
    jitted = jax.jit(function, static_argnames="size")
    _, arrays = from_jax.extract(jitted, np.ones(3), 3, pair, jax.random.key(7), 0.5)
    assert {number: (array.dtype.name, array.tolist()) for number, array in arrays.items()} == {
        1: ("float32", [0, 1, 2]),
        2: ("uint32", [0, 7]),
        3: ("float32", 0.5),
    }


def test_tensorflow_variables_follow_the_arguments_and_constants_are_not_parameters(save, tmp_path):
    script = """
import numpy as np, tensorflow as tf
def programs():
    first, second = tf.Variable([1.0, 2.0]), tf.Variable([3.0, 4.0])
    def function(shape, x, y):
        return tf.reshape(x * second + y * first, shape)
    yield "f", function, [tf.constant([2, 1]), tf.TensorSpec([2]), np.float32([5, 6])]
"""
    xla_ml("corpus", "tensorflow", save(script, "mine.py"), f"--output_dir={tmp_path}/corpus")
    (module,) = Corpus.open(tmp_path / "corpus").modules
    arrays = {number: array.tolist() for number, array in read_arguments(module.path).items()}
    assert arrays == {1: [5, 6], 2: [3, 4], 3: [1, 2]}
