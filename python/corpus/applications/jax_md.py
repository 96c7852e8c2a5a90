"""Molecular dynamics in JAX MD."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import classes, normal, random_key
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants
from xla_ml.corpus.programs.shapes import f64


def _lattice(side: int, dimensions: int, spacing: float, dtype: Any) -> Any:
    sites = np.indices((side,) * dimensions).reshape(dimensions, -1).T + 0.5
    return (spacing * sites + 0.03 * normal(0, *sites.shape)).astype(dtype)


@variants(())
def lennard_jones() -> Call:
    """A liquid under a Nose-Hoover thermostat, with neighbour lists that are kept up to date."""
    from jax_md import energy, simulate, space

    positions, box = _lattice(12, 3, 1.1, np.float32), 13.2
    displacement, shift = space.periodic(box)
    lists, potential = energy.lennard_jones_neighbor_list(displacement, box, dr_threshold=0.3)
    init, advance = simulate.nvt_nose_hoover(potential, shift, 5e-3, 1.0)

    def run(key: Any, positions: Any, neighbours: Any) -> Any:
        def step(_: Any, carry: Any) -> Any:
            state = advance(carry[0], neighbor=carry[1])
            return state, carry[1].update(state.position)

        start = init(key, positions, neighbor=neighbours), neighbours
        state, neighbours = jax.lax.fori_loop(0, 20, step, start)
        return state.position, potential(state.position, neighbours), neighbours.did_buffer_overflow

    return run, random_key(), positions, lists.allocate(jnp.asarray(positions))


@variants((f64,))
def jamming(real: Any) -> Call:
    """Relaxes a packing of soft discs of two sizes, by the FIRE minimiser."""
    from jax_md import energy, minimize, space

    dtype = real().dtype
    displacement, shift = space.periodic(18.0)

    def relax(positions: Any, diameters: Any) -> Any:
        potential = energy.soft_sphere_pair(displacement, sigma=diameters)
        init, advance = minimize.fire_descent(potential, shift)
        state = jax.lax.fori_loop(0, 50, lambda _, state: advance(state), init(positions))
        return state.position, potential(state.position)

    return relax, _lattice(16, 2, 18 / 16, dtype), (1 + 0.4 * classes(1, 2, 256)).astype(dtype)


@variants(())
def langevin_structure() -> Call:
    """A small Morse cluster under Langevin dynamics, and its pair correlation at the end."""
    from jax_md import energy, quantity, simulate, space

    displacement, shift = space.periodic(8.0)
    init, advance = simulate.nvt_langevin(energy.morse_pair(displacement), shift, 2e-3, 0.5)

    def run(key: Any, positions: Any, radii: Any) -> Any:
        state = jax.lax.fori_loop(0, 100, lambda _, state: advance(state), init(key, positions))
        correlation = quantity.pair_correlation(displacement, radii, 0.1)
        return state.position, correlation(state.position).mean(0)

    return (
        run,
        random_key(),
        _lattice(4, 3, 1.05, np.float32),
        np.linspace(0.5, 3, 50, dtype=np.float32),
    )


APPLICATIONS: list[Family] = [lennard_jones, jamming, langevin_structure]
