"""Evolution strategies from evosax."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import normal, random_key
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants


def _evolve(strategy: Any, fitness: Any, generations: int, key: Any, start: Any) -> Any:
    params = strategy.default_params

    def generation(state: Any, key: Any) -> Any:
        ask, tell = jax.random.split(key)
        population, state = strategy.ask(ask, state, params)
        values = jax.vmap(fitness)(population)
        return strategy.tell(tell, population, values, state, params)[0], values.min()

    keys = jax.random.split(key, generations + 1)
    state, best = jax.lax.scan(generation, strategy.init(keys[0], start, params), keys[1:])
    return state.mean, best


@variants((10,), (48,))
def cma_es(size: int) -> Call:
    """Fifty generations of CMA-ES on Rosenbrock's function."""
    from evosax.algorithms import CMA_ES

    start = np.zeros(size, np.float32)
    strategy = CMA_ES(max(32, size), start)

    def rosenbrock(x: Any) -> Any:
        return jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    return lambda key, start: _evolve(strategy, rosenbrock, 50, key, start), random_key(), start


@variants(())
def neuroevolution() -> Call:
    """Evolves the weights of a small classifier, with antithetic noise and Adam."""
    import optax
    from evosax.algorithms import Open_ES

    start = {"hidden": normal(0, 32, 64) / 6, "out": normal(1, 64, 4) / 8}
    strategy = Open_ES(
        128, start, optimizer=optax.adam(0.01), std_schedule=optax.constant_schedule(0.05)
    )

    def evolve(key: Any, start: Any, x: Any, labels: Any) -> Any:
        def loss(weights: Any) -> Any:
            logits = jnp.tanh(x @ weights["hidden"]) @ weights["out"]
            return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

        return _evolve(strategy, loss, 5, key, start)

    x = normal(2, 256, 32)
    return evolve, random_key(), start, x, x[:, :4].argmax(1).astype(np.int32)


APPLICATIONS: list[Family] = [cma_es, neuroevolution]
