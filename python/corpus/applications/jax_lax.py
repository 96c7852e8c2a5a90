"""Algorithms that people write with jax.lax's loops: alignment, filtering, control and trees."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import classes, normal, random_key
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants
from xla_ml.corpus.programs.shapes import f32, f64


@variants((1, 150), (48, 60))
def soft_alignment(pairs: int, length: int) -> Call:
    """The gradient of a smooth alignment of proteins by its substitution scores."""

    def score(scores: Any, first: Any, second: Any) -> Any:
        def row(above: Any, matches: Any) -> Any:
            def cell(left: Any, given: Any) -> Any:
                best = jax.nn.logsumexp(jnp.array([left - 1, *given]))
                return best, best

            found = jax.lax.scan(cell, 0.0, (above[:-1] + matches, above[1:] - 1))[1]
            return jnp.pad(found, (1, 0)), None

        return jax.lax.scan(row, jnp.zeros(length + 1), scores[first][:, second])[0][-1]

    def total(*given: Any) -> Any:
        return jax.vmap(score, (None, 0, 0))(*given).sum()

    return jax.grad(total), normal(0, 20, 20), *classes(1, 20, 2, pairs, length)


@variants((9, 32), (48, 8))
def sequence_labelling(labels: int, sentences: int) -> Call:
    """A conditional random field's gradient, and its best paths."""

    def likelihood(moves: Any, evidence: Any, truth: Any) -> Any:
        def forward(odds: Any, seen: Any) -> Any:
            return jax.nn.logsumexp(odds[:, None] + moves, 0) + seen, None

        path = jnp.take_along_axis(evidence, truth[:, None], 1).sum()
        path += moves[truth[:-1], truth[1:]].sum()
        return path - jax.nn.logsumexp(jax.lax.scan(forward, evidence[0], evidence[1:])[0])

    def best_path(moves: Any, evidence: Any) -> Any:
        def forward(best: Any, seen: Any) -> Any:
            ways = best[:, None] + moves
            return ways.max(0) + seen, ways.argmax(0)

        best, sources = jax.lax.scan(forward, evidence[0], evidence[1:])
        return jax.lax.scan(lambda at, row: (row[at], at), best.argmax(), sources, reverse=True)[1]

    def both(moves: Any, evidence: Any, truth: Any) -> Any:
        slopes = jax.vmap(jax.grad(likelihood), (None, 0, 0))(moves, evidence, truth)
        return slopes.mean(0), jax.vmap(best_path, (None, 0))(moves, evidence)

    evidence = normal(1, sentences, 200, labels)
    return both, normal(0, labels, labels), evidence, classes(2, labels, sentences, 200)


@variants((200, f64), (5000, f32))
def bearing_tracker(particles: int, real: Any) -> Call:
    """A particle filter that resamples when few particles are left in effect."""

    def track(bearings: Any, key: Any) -> Any:
        def resample(states: Any, odds: Any, key: Any) -> Any:
            marks = (jnp.arange(particles) + jax.random.uniform(key)) / particles
            chosen = jnp.searchsorted(jnp.cumsum(jnp.exp(odds)), marks)
            return states[chosen], jnp.full_like(odds, -np.log(particles))

        def step(cloud: Any, given: Any) -> Any:
            (states, odds), (bearing, (push, pick)) = cloud, given
            speeds = states[:, 2:] + 0.01 * jax.random.normal(push, (particles, 2))
            states = jnp.hstack([states[:, :2] + speeds, speeds])
            misses = jnp.arctan2(states[:, 1], states[:, 0]) - bearing
            odds = jax.nn.log_softmax(odds - 5 * misses**2)
            is_thin = jnp.exp(2 * odds).sum() > 2 / particles
            cloud = jax.lax.cond(is_thin, resample, lambda *same: same[:2], states, odds, pick)
            return cloud, jnp.exp(odds) @ states

        start = jnp.tile(jnp.array([5.0, 5.0, 0.0, 0.0]), (particles, 1)), jnp.zeros(particles)
        keys = jax.random.split(key, (len(bearings), 2))
        return jax.lax.scan(step, start, (bearings, keys))[1]

    return track, 0.8 + 0.05 * normal(0, 100, dtype=real().dtype), random_key()


@variants((1, f64), (32, f32))
def trajectory_optimisation(problems: int, real: Any) -> Call:
    """Iterative LQR for a planar drone, with a line search over all step sizes at once."""

    def move(x: Any, u: Any) -> Any:
        thrust, angle = u.sum() + 9.8, x[2]
        push = jnp.array([-thrust * jnp.sin(angle), thrust * jnp.cos(angle) - 9.8, u[0] - u[1]])
        return x + 0.05 * jnp.concatenate([x[3:], push])

    def backward(value: Any, point: Any) -> Any:
        (slope, curve), (x, u) = value, point
        a, b = jax.jacfwd(move, (0, 1))(x, u)
        by_u, by_both = u + b.T @ slope, b.T @ curve @ a
        offset, gain = (-jnp.linalg.solve(jnp.eye(2) + b.T @ curve @ b, v) for v in (by_u, by_both))
        curve = jnp.eye(6) + a.T @ curve @ a + by_both.T @ gain
        return (x + a.T @ slope + by_both.T @ offset, curve), (offset, gain)

    def solve(start: Any) -> Any:
        def rollout(size: Any, *plan: Any) -> Any:
            def step(x: Any, planned: Any) -> Any:
                old, u, offset, gain = planned
                u += size * offset + gain @ (x - old)
                return move(x, u), (x, u)

            xs, us = jax.lax.scan(step, start, plan)[1]
            return jnp.sum(xs**2) + jnp.sum(us**2), (xs, us)

        def improve(_: Any, path: Any) -> Any:
            law = jax.lax.scan(backward, (jnp.zeros(6), jnp.eye(6)), path, reverse=True)[1]
            costs, paths = jax.vmap(lambda size: rollout(size, *path, *law))(0.5 ** jnp.arange(6))
            return jax.tree.map(lambda x: x[costs.argmin()], paths)

        still = (jnp.zeros((60, *shape)) for shape in ((6,), (2,), (2,), (2, 6)))
        return jax.lax.fori_loop(0, 6, improve, rollout(0.0, *still)[1])

    return jax.vmap(solve), 0.2 * normal(0, problems, 6, dtype=real().dtype)


@variants((4000,))
def boosted_trees(rows: int) -> Call:
    """Grows trees level by level, from histograms of the residuals."""
    columns, bins, leaves = 12, 32, 16

    def fit(table: Any, wanted: Any) -> Any:
        def split(_: Any, node: Any, residuals: Any) -> Any:
            def gains(column: Any) -> Any:
                empty = jnp.zeros((leaves, bins))
                sums = empty.at[node, column].add(residuals).cumsum(1)
                counts = empty.at[node, column].add(1).cumsum(1)
                rest = (sums[:, -1:] - sums) ** 2 / (counts[:, -1:] - counts + 1)
                return sums**2 / (counts + 1) + rest

            best = jax.vmap(gains, 1, 1)(table).reshape(leaves, -1).argmax(1)[node]
            return 2 * node + (table[jnp.arange(rows), best // bins] > best % bins)

        def grow(residuals: Any, _: Any) -> Any:
            root = jnp.zeros(rows, int)
            leaf = jax.lax.fori_loop(0, 4, lambda i, node: split(i, node, residuals), root)
            sums = jax.ops.segment_sum(residuals, leaf, leaves)
            means = sums / (jnp.bincount(leaf, length=leaves) + 1)
            return residuals - 0.3 * means[leaf], means

        return jax.lax.scan(grow, wanted, length=10)

    table = classes(0, bins, rows, columns)
    return fit, table, np.sin(table[:, :4] / 5, dtype=np.float32).sum(1) + 0.1 * normal(1, rows)


@variants((8,), (32,))
def alternating_squares(rank: int) -> Call:
    """Factors a table of ratings, with a small linear system for each user and each item."""

    def factor(ratings: Any, items: Any) -> Any:
        def refit(rows: Any, others: Any) -> Any:
            def one(row: Any) -> Any:
                weighted = others.T * (row > 0)
                return jnp.linalg.solve(weighted @ others + jnp.eye(rank), weighted @ row)

            return jax.vmap(one)(rows)

        items = jax.lax.fori_loop(0, 3, lambda _, v: refit(ratings.T, refit(ratings, v)), items)
        return refit(ratings, items), items

    ratings = classes(0, 6, 600, 250) * (classes(1, 10, 600, 250) == 0)
    return factor, ratings.astype(np.float32), normal(2, 250, rank)


@variants((64, 1), (256, 16))
def spiking_network(neurons: int, batch: int) -> Call:
    """The surrogate gradient of leaky neurons that fire at a threshold."""

    def fire(voltage: Any) -> Any:
        smooth = jax.nn.sigmoid(4 * (voltage - 1))
        return smooth + jax.lax.stop_gradient((voltage > 1) - smooth)

    def loss(weights: Any, inputs: Any) -> Any:
        def step(state: Any, spikes_in: Any) -> Any:
            voltage, current = state
            spikes = fire(voltage)
            current = 0.8 * current + spikes_in @ weights[0] + spikes @ weights[1]
            return (0.9 * voltage * (1 - spikes) + 0.1 * current, current), spikes @ weights[2]

        outputs = jax.lax.scan(step, (jnp.zeros((batch, neurons)),) * 2, inputs)[1]
        return -jax.nn.log_softmax(outputs.mean(0))[:, 0].mean()

    shapes = (40, neurons), (neurons, neurons), (neurons, 10)
    weights = [normal(i, *shape) / shape[0] ** 0.5 for i, shape in enumerate(shapes)]
    return jax.grad(loss), weights, (classes(3, 5, 150, batch, 40) == 0).astype(np.float32)


@variants((1,), (64,))
def volatility_fit(series: int) -> Call:
    """Newton's method on the likelihood of a GARCH model."""

    def misfit(raw: Any, returns: Any) -> Any:
        floor, shock, memory = jax.nn.sigmoid(raw)

        def step(variance: Any, change: Any) -> Any:
            return floor + shock * change**2 + memory * variance, variance

        variances = jax.lax.scan(step, returns.var(), returns)[1]
        return jnp.mean(jnp.log(variances) + returns**2 / variances)

    def fit(returns: Any) -> Any:
        def improve(_: Any, raw: Any) -> Any:
            curve = jax.hessian(misfit)(raw, returns) + jnp.eye(3)
            return raw - jnp.linalg.solve(curve, jax.grad(misfit)(raw, returns))

        return jax.lax.fori_loop(0, 5, improve, -jnp.ones(3))

    return jax.vmap(fit), normal(0, series, 1500)


APPLICATIONS: list[Family] = [
    soft_alignment,
    sequence_labelling,
    bearing_tracker,
    trajectory_optimisation,
    boosted_trees,
    alternating_squares,
    spiking_network,
    volatility_fit,
]
