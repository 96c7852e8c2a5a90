"""Exponax: spectral time steppers for periodic PDEs."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import drawn, train_step
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import seeded, variants
from xla_ml.corpus.programs.shapes import f64


@variants(())
def gray_scott_patterns() -> Call:
    """Reaction and diffusion of two species in a square, and the spectrum of the pattern."""
    import exponax as ex

    def simulate(state: Any) -> Any:
        state = ex.repeat(ex.stepper.reaction.GrayScott(2, 1.0, 128, 1.0), 100)(state)
        return state, ex.get_spectrum(state)

    x = np.linspace(0, 1, 128, endpoint=False)
    centres = seeded().uniform(0.2, 0.8, (2, 5, 1, 1))
    spots = np.exp(-((x - centres[0]) ** 2 + (x[:, None] - centres[1]) ** 2) / 0.003).max(0)
    return simulate, np.stack([1 - 0.5 * spots, 0.25 * spots]).astype(np.float32)


@variants((f64,))
def soliton_assimilation(real: Any) -> Call:
    """The gradient of sparse observations' misfit with respect to a KdV equation's first state."""
    import exponax as ex

    def misfit(state: Any, observed: Any) -> Any:
        stepper = ex.stepper.KortewegDeVries(1, 40.0, 512, 0.005, order=4)
        return jnp.mean((ex.rollout(stepper, 200)(state)[::10, 0, ::16] - observed) ** 2)

    x, times = np.linspace(-20, 20, 512, endpoint=False), np.linspace(0, 1, 20)[:, None]
    observed = -0.5 / np.cosh(0.5 * (x[::16] - times)) ** 2
    return jax.value_and_grad(misfit), -0.7 * np.exp(-(x[None] ** 2) / 4), observed


@variants(())
def fourier_operator_training() -> Call:
    """An Adam step of a Fourier neural operator that learns from a solver of Burgers' equation."""
    import exponax as ex
    import optax

    points, modes, width = 256, 16, 32

    def emulate(params: Any, state: Any) -> Any:
        x = params["lift"] @ state
        for (real, imaginary), bypass in params["blocks"]:
            low = ex.fft(x, num_spatial_dims=1)[:, :modes]
            mixed = jnp.einsum("oim,im->om", real + 1j * imaginary, low)
            x = jax.nn.gelu(ex.ifft(mixed, num_spatial_dims=1, num_points=points) + bypass @ x)
        return state + params["project"] @ x

    def loss(params: Any, keys: Any) -> Any:
        draw = ex.ic.RandomTruncatedFourierSeries(1, cutoff=5, max_one=True)
        states = jax.vmap(lambda key: draw(points, key=key))(keys)
        targets = jax.vmap(ex.repeat(ex.stepper.Burgers(1, 6.28, points, 0.01), 10))(states)
        return jnp.mean((jax.vmap(emulate, (None, 0))(params, states) - targets) ** 2)

    random = seeded()
    blocks = [
        (
            drawn(random, 2, width, width, modes, scale=0.1),
            drawn(random, width, width, scale=0.15),
        )
        for _ in range(4)
    ]
    params = {
        "lift": drawn(random, width, 1),
        "blocks": blocks,
        "project": drawn(random, 1, width, scale=0.1),
    }
    return train_step(loss, optax.adam(1e-3), params, jax.random.split(jax.random.PRNGKey(0), 32))


APPLICATIONS: list[Family] = [gray_scott_patterns, soliton_assimilation, fourier_operator_training]
