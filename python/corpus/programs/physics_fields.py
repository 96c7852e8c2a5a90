"""Fluids, plasmas, solids and quantum states."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.numerics import (
    iterate,
)
from xla_ml.corpus.programs.recipes import (
    in_mode,
    seeded,
    variants,
)
from xla_ml.corpus.programs.shapes import f32, f64


@variants((64, 10, "forward", f32), (128, 10, "forward", f64), (32, 4, "grad", f32))
def spectral_flow(size: int, steps: int, mode: str, real: Any) -> Call:
    """Pseudo-spectral Navier-Stokes in two dimensions, in terms of vorticity."""

    def simulate(vorticity: Array) -> Array:
        kx, ky = jnp.fft.fftfreq(size, 1 / size)[:, None], jnp.fft.rfftfreq(size, 1 / size)
        k2 = kx**2 + ky**2

        def step(w: Array) -> Array:
            stream = w / jnp.maximum(k2, 1)
            spectra = ky * stream, -kx * stream, kx * w, ky * w
            u, v, wx, wy = (jnp.fft.irfft2(1j * spectrum) for spectrum in spectra)
            advection = jnp.fft.rfft2(u * wx + v * wy) * (k2 < (size / 3) ** 2)
            return (w - 0.01 * advection) / (1 + 1e-4 * k2)

        return jnp.fft.irfft2(iterate(step, jnp.fft.rfft2(vorticity), steps))

    return in_mode(mode, simulate), real(size, size)


@variants((12, 6, 1, "forward"), (4, 4, 256, "forward"), (4, 3, 1, "grad"))
def quantum_circuit(qubits: int, layers: int, n: int, mode: str) -> Call:
    """A variational circuit of rotations and controlled phases, on a state vector."""

    def expectations(angles: Array) -> Array:
        bits = (jnp.arange(2**qubits)[:, None] >> jnp.arange(qubits)) & 1
        phases = 1 - 2 * (jnp.sum(bits[:, 1:] & bits[:, :-1], 1) % 2)

        def layer(state: Array, angles: Array) -> Any:
            for qubit in range(qubits):
                c, s = jnp.cos(angles[qubit]), -1j * jnp.sin(angles[qubit])
                turned = jnp.tensordot(jnp.array([[c, s], [s, c]]), state, (1, qubit))
                state = jnp.moveaxis(turned, 0, qubit)
            return state * phases.reshape(state.shape), None

        ground = jnp.zeros(2**qubits, jnp.complex64).at[0].set(1).reshape((2,) * qubits)
        state = lax.scan(layer, ground, angles)[0].ravel()
        return (state.real**2 + state.imag**2) @ (1.0 - 2 * bits)

    if n > 1:
        return jax.vmap(expectations), f32(n, layers, qubits)
    return in_mode(mode, expectations), f32(layers, qubits)


@variants((40000, 256, 10, f32), (1000, 32, 50, f32), (10000, 128, 5, f64))
def particle_in_cell(n: int, cells: int, steps: int, real: Any) -> Call:
    """Two streams of electrons in one dimension, with linear weighting to a grid."""

    def step(state: Any) -> Any:
        x, v = state
        left = jnp.floor(x).astype(int)
        share, right = x - left, (left + 1) % cells
        density = jnp.zeros(cells).at[left].add(1 - share).at[right].add(share) * cells / n
        field = jnp.cumsum(density - 1)
        field -= field.mean()
        v += 0.01 * ((1 - share) * field[left] + share * field[right])
        return (x + 0.1 * v) % cells, v

    rng = seeded()
    speeds = rng.choice([-3, 3], n) + rng.randn(n)
    return (lambda x, v: iterate(step, (x, v), steps)), rng.uniform(0, cells, n), speeds


@variants((128, "forces", f32), (48, "stiffness", f64), (16, "relax", f32))
def finite_elements(size: int, kind: str, real: Any) -> Call:
    """A neo-Hookean sheet of triangles: its forces, its element matrices, or its relaxation."""

    def element_energy(corners: Array) -> Array:
        f = corners[1:] - corners[0]
        log_area = jnp.log(f[0, 0] * f[1, 1] - f[0, 1] * f[1, 0])
        return 0.5 * (jnp.sum(f**2) - 2) - log_area + log_area**2

    def forces(nodes: Array, triangles: Array) -> Array:
        return -jax.grad(lambda x: jax.vmap(element_energy)(x[triangles]).sum())(nodes)

    def stiffness(nodes: Array, triangles: Array) -> Array:
        return jax.vmap(jax.hessian(element_energy))(nodes[triangles])

    def relax(nodes: Array, triangles: Array) -> Array:
        return iterate(lambda x: x + 0.02 * forces(x, triangles), nodes, 100)

    nodes = np.indices((size, size)).reshape(2, -1).T + seeded().uniform(-0.1, 0.1, (size**2, 2))
    first = np.arange(size**2).reshape(size, size)[:-1, :-1].reshape(-1, 1)
    triangles = (first + np.array([0, size, 1, size + 1, 1, size])).reshape(-1, 3)
    return {"forces": forces, "stiffness": stiffness, "relax": relax}[kind], nodes, triangles


FAMILIES: list[Family] = [spectral_flow, quantum_circuit, particle_in_cell, finite_elements]
