"""Loops that are written for one case, and often mapped over many."""

from random import Random

import jax
import jax.numpy as jnp
from jax import Array, lax

from xla_ml.corpus.idioms.sketch import ACTIVATIONS, Sketch, size


def until_done(draw: Random) -> Sketch:
    """Iterates until a value settles or runs away, which takes each lane another time."""
    lanes, most, parts = (
        size(draw, 16, 200_000),
        size(draw, 8, 500),
        draw.choice([1, 2, 3, size(draw, 2, 24)]),
    )
    kind, unevenness = draw.choice(["root", "orbit", "ray", "decay"]), draw.choice([0, 2, 8, 40])
    is_stacked = parts > 3 or draw.random() < 0.4
    # Neighbours take about as long in a sweep or an image, and not among samples.
    is_sweep = draw.random() < 0.5

    def move(x: Array, given: Array) -> Array:
        if kind == "root":
            return x - 0.3 * (x**3 + x - given) / (3 * x * x + 1)
        if kind == "orbit":
            return 1 - 1.2 * x * x / (1 + x * x) + 0.1 * given
        if kind == "ray":
            return x + 0.05 * jnp.sqrt(1 + given * given + x * x) / (1 + jnp.abs(x))
        return x * jnp.exp(-0.1 * x * x) + 0.01 * given

    def one(given: Array, place: Array) -> object:
        limit = 2 + most * place**unevenness
        givens = [given] if is_stacked else list(given)

        def step(state: tuple[list[Array], Array]) -> tuple[list[Array], Array]:
            now, trips = state
            return [move(now[i - 1], g) for i, g in enumerate(givens)], trips + 1

        def goes_on(state: tuple[list[Array], Array]) -> Array:
            return (state[1] < limit) & (jnp.sum(state[0][0] ** 2) < 1e6)

        return lax.while_loop(goes_on, step, (givens, jnp.zeros((), jnp.int32)))

    def program(given: Array) -> object:
        places = jnp.linspace(0, 1, lanes) if is_sweep else (1e3 * given[:, 0]) % 1
        return jax.vmap(one)(given, places)

    return Sketch(program, [(lanes, parts)], most * (100 + lanes * parts * 0.15))


def journal(draw: Random) -> Sketch:
    """Each lane notes some of its steps in an array of its own, until that is full enough."""
    lanes, length, width = size(draw, 2, 2048), size(draw, 8, 2048), size(draw, 1, 64)
    is_choosy, steps = draw.random() < 0.5, size(draw, 8, 200)

    def one(notes: Array, x: Array) -> object:
        def step(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            notes, x, count = state
            x, place = jnp.tanh(2 * jnp.roll(x, 1) - x), (count + (x[0] > 0)) % length
            if is_choosy:
                noted = lax.cond(x.sum() > 0, lambda: notes.at[place].add(x), lambda: notes)
                return noted, x, count + 1
            return notes.at[place].set(x), x, count + 1

        start = notes, x, (x[0] > 0).astype(int)
        if is_choosy:
            return lax.fori_loop(0, steps, lambda _, state: step(state), start)
        return lax.while_loop(lambda state: state[2] < steps, step, start)

    cost = steps * (2000 + lanes * width * (3 + 0.2 * length))
    return Sketch(jax.vmap(one), [(lanes, length, width), (lanes, width)], cost)


def swarm(draw: Random) -> Sketch:
    """Steps many independent members, each of a few separate numbers."""
    members, parts, steps = size(draw, 64, 200_000), draw.randint(1, 4), size(draw, 10, 1000)
    bend = draw.choice([jnp.sin, jnp.cos, jnp.tanh, jnp.square, lambda x: x % 1.5, jnp.abs])
    stages, keeps_all = draw.choice([1, 1, 2, 4]), draw.random() < 0.2

    def step(state: list[Array], _: None) -> tuple[list[Array], Array | None]:
        moved = state
        for _stage in range(stages):
            moved = [x + 0.001 * (bend(moved[i - 1]) - x) for i, x in enumerate(state)]
        return moved, moved[0] if keeps_all else None

    def program(*state: Array) -> object:
        return lax.scan(step, list(state), length=steps)

    return Sketch(program, [(members,)] * parts, steps * stages * parts * (100 + members))


def episodes(draw: Random) -> Sketch:
    """An agent walks over a table that it writes to, as in a game or a search."""
    players, steps = draw.choice([1, size(draw, 2, 1024)]), size(draw, 10, 2000)
    cells, moves, width = size(draw, 8, 2048), size(draw, 2, 16), size(draw, 4, 256)
    thinks, ranks, climbs = (draw.random() < odds for odds in (0.6, 0.25, 0.5))
    activation, stops_at_root = draw.choice(ACTIVATIONS), draw.random() < 0.6

    def run(first: Array, second: Array, table: Array, key: Array) -> object:
        def climb(table: Array, cell: Array, reward: Array) -> Array:
            def up(depth: Array, table: Array) -> Array:
                return table.at[cell >> depth, depth % moves].add(0.01 * reward)

            if not stops_at_root:
                return lax.fori_loop(0, 14, up, table)
            return lax.while_loop(
                lambda state: cell >> state[0] > 0,
                lambda state: (state[0] + 1, up(*state)),
                (0 * cell, table),
            )[1]

        def step(state: tuple[Array, Array], key: Array) -> tuple[tuple[Array, Array], Array]:
            table, cell = state
            scores = activation(table[cell] @ first) @ second / width if thinks else table[cell]
            scores += jax.random.gumbel(key, (moves,), table.dtype)
            move = jnp.argsort(scores)[moves // 2] if ranks else jnp.argmax(scores)
            reward = jax.nn.softmax(scores)[move]
            table = climb(table, cell, reward) if climbs else table.at[cell, move].add(reward)
            cell = lax.cond(reward > 0.8, lambda: 0 * cell, lambda: (3 * cell + move) % cells)
            return (table, cell), reward

        return lax.scan(step, (table, jnp.argmax(table[:, 0])), jax.random.split(key, steps))

    def program(first: Array, second: Array, tables: Array) -> object:
        keys = jax.random.split(jax.random.key(1), players)
        if players == 1:
            return run(first, second, tables[0], keys[0])
        return jax.vmap(run, (None, None, 0, 0))(first, second, tables, keys)

    each = 100 + 200 * climbs + moves * (20 + 0.3 * width * thinks + 50 * ranks)
    cost = steps * (4000 + 5000 * climbs + players * each) + 2 * players * cells * moves
    return Sketch(program, [(moves, width), (width, moves), (players, cells, moves)], cost)
