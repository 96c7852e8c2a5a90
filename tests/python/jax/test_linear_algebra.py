"""Small matrices that `expand-linear-algebra` writes out, where LAPACK has cases of its own."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from accuracy import under
from jax import lax

NUMBERS = np.random.default_rng(0)


def assert_as_lapack(function, *arrays):
    with jax.enable_x64(True):
        wanted = jax.tree.leaves(jax.jit(function)(*arrays))
    for got, want in zip(under("expand-linear-algebra", function, *arrays), wanted, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


@pytest.fixture(params=["float32", "float64"])
def dtype(request):
    return request.param


def test_a_matrix_that_is_not_positive_gives_nan_and_spares_the_others(dtype):
    good, indefinite, singular = np.eye(3) + 1, np.diag([1, -1, 1]), np.ones((3, 3))
    matrices = np.array([good, indefinite, singular, 0 * good, -good, good], dtype)
    [factors] = under("expand-linear-algebra", jnp.linalg.cholesky, matrices)
    assert np.isnan(factors[:, 2, 0]).tolist() == [False, True, True, True, True, False]
    assert_as_lapack(jnp.linalg.cholesky, matrices)


def test_a_nan_spreads_to_all_of_a_factor_that_depends_on_it(dtype):
    matrices = np.array([np.eye(3) + 1] * 6, dtype)
    matrices[range(6), *np.tril_indices(3)] = np.nan
    [factors] = under("expand-linear-algebra", jnp.linalg.cholesky, matrices)
    spoiled = np.isnan(factors[:, *np.tril_indices(3)])
    assert spoiled.sum(1).tolist() == [6, 4, 3, 3, 2, 1] and spoiled[:, -1].all()


def test_pivots_are_the_first_of_the_largest(dtype):
    matrices = np.array(
        [
            [[0, 1, 0], [0, 0, 1], [1, 0, 0]],
            [[1, 2, 0], [-1, 0, 4], [1, 4, 1]],
            [[1, 1, 1], [-2, 2, 0], [2, 4, 8]],
        ],
        dtype,
    )
    assert_as_lapack(lax.linalg.lu, matrices)


def test_singular_matrices(dtype):
    matrices = np.array(
        [np.zeros((4, 4)), np.ones((4, 4)), np.diag([1, 0, 2, 4]), np.tri(4, k=-1)], dtype
    )
    sides = np.ones((4, 4, 1), dtype)
    assert_as_lapack(
        lambda a, b: (lax.linalg.lu(a), jnp.linalg.slogdet(a), jnp.linalg.solve(a, b)),
        matrices,
        sides,
    )


def test_a_triangular_solve_reads_only_its_triangle(dtype):
    matrix = np.where(np.tri(4, k=-1), 0.5, np.nan).astype(dtype)

    def solve(a, b):
        return lax.linalg.triangular_solve(a, b, left_side=True, lower=True, unit_diagonal=True)

    [got] = under("expand-linear-algebra", solve, matrix, np.ones((4, 1), dtype))
    assert got.ravel().tolist() == [1, 0.5, 0.25, 0.125]


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_qr_of_columns_that_are_zero_or_whose_squares_overflow(scale):
    matrices = NUMBERS.normal(size=(4, 5, 3))
    matrices[0, :, 0], matrices[1, 1:, 0], matrices[2] = 0, 0, 0

    def factors(a):
        q, r = jnp.linalg.qr(a * scale)
        return q, r / scale

    assert_as_lapack(factors, matrices.astype("float32"))


def test_the_residual_of_an_ill_conditioned_system_is_as_small_as_lapacks():
    left, right = np.linalg.qr(NUMBERS.normal(size=(2, 200, 8, 8)))[0]
    matrices = (left * np.logspace(0, -6, 8) @ right).astype("float32")
    sides = NUMBERS.normal(size=(200, 8, 1)).astype("float32")
    [got] = under("expand-linear-algebra", jnp.linalg.solve, matrices, sides)
    residuals = np.linalg.norm(matrices.astype(float) @ got - sides, axis=1)
    assert (residuals / np.linalg.norm(got, axis=1)).max() < 2 * np.finfo("float32").eps
