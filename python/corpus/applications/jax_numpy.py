"""Simulations and data analysis in plain jax.numpy."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import images, normal, random_key
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants
from xla_ml.corpus.programs.shapes import f32, f64


@variants((64,), (256,))
def lattice_boltzmann(width: int) -> Call:
    """Flow past a cylinder, on a lattice with nine velocities."""
    moves = np.array([*itertools.product((-1, 0, 1), repeat=2)])
    weights = (4 / 9 / 4.0 ** abs(moves).sum(1)).astype(np.float32)

    def equilibrium(density: Any, velocity: Any) -> Any:
        along = velocity @ moves.T.astype(np.float32)
        speed = (velocity**2).sum(-1, keepdims=True)
        return weights * density * (1 + 3 * along + 4.5 * along**2 - 1.5 * speed)

    def run(inflow: Any, solid: Any) -> Any:
        def step(f: Any, _: Any) -> Any:
            density = f.sum(-1, keepdims=True)
            velocity = f @ moves.astype(np.float32) / density
            f = jnp.where(solid, f[..., ::-1], f + 1.5 * (equilibrium(density, velocity) - f))
            streams = [jnp.roll(f[..., i], tuple(move), (0, 1)) for i, move in enumerate(moves)]
            return jnp.stack(streams, -1), velocity[..., 0].mean()

        return jax.lax.scan(step, equilibrium(1.0, inflow), length=40)

    y, x = np.mgrid[: width // 2, :width] - width / 4
    solid = (x**2 + y**2 < width**2 / 200)[..., None]
    return run, np.array([0, 0.05], np.float32) + 1e-3 * normal(0, width // 2, width, 2), solid


@variants((60,), (200,))
def waveguide_design(size: int) -> Call:
    """The gradient of the light at a port by the material, through Maxwell's equations in time."""

    def transmitted(material: Any) -> Any:
        pace = 0.5 / (1 + 2 * jax.nn.sigmoid(material))

        def step(fields: Any, time: Any) -> Any:
            e, hx, hy = fields
            hx = hx.at[:, :-1].add(-0.5 * jnp.diff(e, axis=1))
            hy = hy.at[:-1].add(0.5 * jnp.diff(e, axis=0))
            curl = jnp.diff(hy, axis=0)[:, 1:] - jnp.diff(hx, axis=1)[1:]
            e = e.at[1:, 1:].add(pace[1:, 1:] * curl).at[5, 10:-10].add(jnp.sin(0.3 * time))
            return (0.999 * e, hx, hy), jnp.sum(e[20] ** 2)

        return jax.lax.scan(step, (jnp.zeros_like(material),) * 3, jnp.arange(80.0))[1].mean()

    return jax.value_and_grad(transmitted), normal(0, size, size)


@variants((6, 32), (13, 1))
def quantum_circuit(qubits: int, batch: int) -> Call:
    """The gradient of a variational circuit's energy, on a state vector."""

    def apply(state: Any, gate: Any, *wires: int) -> Any:
        count = len(wires)
        state = jnp.tensordot(
            gate.reshape((2, 2) * count), state, ([*range(count, 2 * count)], wires)
        )
        return jnp.moveaxis(state, range(count), wires)

    def layer(state: Any, angles: Any) -> Any:
        for wire, (turn, phase) in enumerate(angles):
            cos, sin, twist = jnp.cos(turn), jnp.sin(turn), jnp.exp(1j * phase)
            state = apply(state, jnp.array([[cos, -sin], [twist * sin, twist * cos]]), wire)
        for wire in range(qubits - 1):
            state = apply(state, np.eye(4, dtype=np.complex64)[[0, 1, 3, 2]], wire, wire + 1)
        return state, None

    def energy(angles: Any) -> Any:
        start = jnp.zeros((2,) * qubits, jnp.complex64).at[(0,) * qubits].set(1)
        odds = abs(jax.lax.scan(layer, start, angles)[0].ravel()) ** 2
        return odds @ np.bitwise_count(np.arange(2**qubits)).astype(np.float32)

    return jax.vmap(jax.value_and_grad(energy)), normal(0, batch, 6, qubits, 2)


@variants((96,))
def sphere_tracing(size: int) -> Call:
    """Renders blended balls from their distance field, with normals by differentiation."""

    def render(centres: Any, light: Any) -> Any:
        def distance(point: Any) -> Any:
            balls = jnp.linalg.norm(point - centres, axis=1) - 0.4
            return jnp.minimum(-jax.nn.logsumexp(-8 * balls) / 8, point[1] + 2)

        def shade(ray: Any) -> Any:
            ray = ray / jnp.linalg.norm(ray)
            eye = jnp.array([0.0, 0.0, -6.0])
            hit = jax.lax.fori_loop(0, 30, lambda _, p: p + ray * distance(p).clip(max=1), eye)
            return jax.grad(distance)(hit).dot(light).clip(0) ** 0.45

        x, y = jnp.meshgrid(*[jnp.linspace(-0.5, 0.5, size)] * 2)
        return jax.vmap(jax.vmap(shade))(jnp.stack([x, y, jnp.ones_like(x)], -1))

    return render, normal(0, 12, 3), np.array([0.6, 0.7, -0.4], np.float32)


@variants((32, 16), (256, 1))
def ising(size: int, temperatures: int) -> Call:
    """Metropolis sweeps of a magnet, on the two colours of a chessboard in turn."""

    def run(key: Any, coldness: Any) -> Any:
        colours = jnp.indices((size, size)).sum(0) % 2

        def sweep(spins: Any, turn: Any) -> Any:
            field = sum(jnp.roll(spins, shift, axis) for shift in (1, -1) for axis in (0, 1))
            luck = jax.random.uniform(jax.random.fold_in(key, turn), spins.shape)
            flips = (luck < jnp.exp(-2 * coldness * spins * field)) & (colours == turn % 2)
            return jnp.where(flips, -spins, spins), spins.mean()

        return jax.lax.scan(sweep, jnp.ones((size, size), jnp.int32), jnp.arange(60))

    keys = np.stack([*map(random_key, range(temperatures))])
    return jax.vmap(run), keys, np.linspace(0.4, 0.5, temperatures, dtype=np.float32)


@variants((20000, f32), (4000, f64))
def plasma(particles: int, real: Any) -> Call:
    """The two-stream instability, by particles that share their charge between cells."""
    cells = 256

    def run(places: Any, speeds: Any) -> Any:
        waves = 2 * jnp.pi * jnp.fft.rfftfreq(cells).at[0].set(1)

        def step(state: Any, _: Any) -> Any:
            places, speeds = state
            left = jnp.floor(places).astype(int)
            right, part = (left + 1) % cells, places - left
            charge = jnp.zeros(cells).at[left].add(1 - part).at[right].add(part) * cells / particles
            field = jnp.fft.irfft(1j * jnp.fft.rfft(charge - 1) / waves)
            speeds += 0.01 * (field[left] * (1 - part) + field[right] * part)
            return ((places + 0.1 * speeds) % cells, speeds), jnp.sum(field**2)

        return jax.lax.scan(step, (places, speeds), length=40)[1]

    dtype = real().dtype
    speeds = normal(0, particles, dtype=dtype)
    return run, np.linspace(0, cells, particles, False, dtype=dtype), speeds + 3 * np.sign(speeds)


@variants((300,), (1200,))
def neighbour_embedding(points: int) -> Call:
    """t-SNE: a bisection for each point's bandwidth, and then gradient steps."""

    def gaps(x: Any) -> Any:
        return ((x[:, None] - x) ** 2).sum(-1)

    def embed(data: Any, start: Any) -> Any:
        others = 1 - jnp.eye(points)

        def neighbours(row: Any, is_other: Any) -> Any:
            def halve(_: Any, ends: Any) -> Any:
                middle = ends.mean()
                odds = jax.nn.softmax(-middle * row, where=is_other > 0)
                is_wide = jax.scipy.special.entr(odds).sum() > np.log(30)
                return jnp.where(is_wide, ends.at[0].set(middle), ends.at[1].set(middle))

            sharpness = jax.lax.fori_loop(0, 8, halve, jnp.array([0.0, 2.0])).mean()
            return jax.nn.softmax(-sharpness * row, where=is_other > 0)

        wanted = jax.vmap(neighbours)(gaps(data), others) / points

        def divergence(y: Any) -> Any:
            nearness = 1 / (1 + gaps(y))
            return jnp.log(jnp.sum(nearness * others)) - jnp.sum(wanted * jnp.log(nearness))

        return jax.lax.fori_loop(0, 6, lambda _, y: y - 50 * jax.grad(divergence)(y), start)

    return embed, normal(0, points, 20), 0.01 * normal(1, points, 2)


@variants((f64,))
def american_option(real: Any) -> Call:
    """A put's price and its Greeks, by regression on simulated paths."""

    def price(market: Any, key: Any) -> Any:
        spot, rate, volatility = market
        shocks = jax.random.normal(key, (40, 8000)) * volatility / np.sqrt(40)
        paths = spot * jnp.exp(jnp.cumsum(shocks + (rate - volatility**2 / 2) / 40, 0))

        def earlier(value: Any, prices: Any) -> Any:
            value, payoff = value * jnp.exp(-rate / 40), jax.nn.relu(1 - prices)
            basis = jnp.vander(prices, 3) * (payoff > 0)[:, None]
            fit = jnp.linalg.solve(basis.T @ basis + 1e-6 * jnp.eye(3), basis.T @ value)
            return jnp.where(payoff > basis @ fit, payoff, value), None

        return jax.lax.scan(earlier, jnp.zeros(8000), paths, reverse=True)[0].mean()

    return jax.value_and_grad(price), np.array([0.95, 0.05, 0.2], real().dtype), random_key()


@variants((400, 500), (5000, 64))
def bootstrap(rows: int, resamples: int) -> Call:
    """Confidence intervals of a regression's slopes, a correlation and a median."""

    def intervals(table: Any, key: Any) -> Any:
        def statistics(key: Any) -> Any:
            sample = jax.random.choice(key, table, (rows,))
            x, y = sample[:, 1:], sample[:, 0]
            slopes = jnp.linalg.solve(x.T @ x, x.T @ y)
            return jnp.r_[slopes, jnp.corrcoef(x[:, 0], y)[0, 1], jnp.median(y)]

        found = jax.vmap(statistics)(jax.random.split(key, resamples))
        return jnp.percentile(found, jnp.array([2.5, 97.5]), 0)

    return intervals, normal(0, rows, 6), random_key()


@variants((30000, 3, f64), (120000, 3, f32), (250000, 2, f32), (50000, 4, f32))
def mesh_gradients(cells: int, axes: int, real: Any) -> Call:
    """A field's gradient in each simplex of a mesh, and its mean size by volume."""

    def roughness(corners: Any, values: Any) -> Any:
        edges, rises = corners[:, 1:] - corners[:, :1], values[:, 1:] - values[:, :1]
        slopes = jnp.linalg.solve(edges, rises[..., None])[..., 0]
        volumes = jnp.exp(jnp.linalg.slogdet(edges)[1])
        return slopes, jnp.average(jnp.linalg.norm(slopes, axis=1), weights=volumes)

    dtype = real().dtype
    corners = np.eye(axes + 1, axes, dtype=dtype) + 0.05 * normal(0, cells, axes + 1, axes)
    return roughness, corners, normal(1, cells, axes + 1, dtype=dtype)


@variants((256,), (512,))
def optical_flow(size: int) -> Call:
    """Lucas and Kanade's motion at each pixel, from the gradients in a window around it."""

    def flow(before: Any, after: Any) -> Any:
        slopes = jnp.stack([*jnp.gradient(before), before - after], -1)
        products = slopes[..., :2, None] * slopes[..., None, :]
        sums = jax.lax.reduce_window(products, 0.0, jax.lax.add, (3, 3, 1, 1), (1,) * 4, "SAME")
        return jnp.linalg.solve(sums[..., :2] + 1e-4 * jnp.eye(2), sums[..., 2:])

    picture = images(1, size + 1, 1)[0, ..., 0]
    return flow, picture[1:, 1:], picture[:-1, 1:]


APPLICATIONS: list[Family] = [
    lattice_boltzmann,
    waveguide_design,
    quantum_circuit,
    sphere_tracing,
    ising,
    plasma,
    neighbour_embedding,
    american_option,
    bootstrap,
    mesh_gradients,
    optical_flow,
]
