"""Samples a hierarchical regression with NumPyro's NUTS: python sample_numpyro.py [SAMPLES]"""

import json
import sys
import time

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS

numpyro.enable_x64()

GROUPS = 12


def model(group: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    spread = numpyro.sample("spread", dist.HalfNormal(1))
    with numpyro.plate("groups", GROUPS):
        intercepts = numpyro.sample("intercepts", dist.Normal(0, spread))
    slope = numpyro.sample("slope", dist.Normal(0, 2))
    noise = numpyro.sample("noise", dist.HalfNormal(1))
    numpyro.sample("y", dist.Normal(intercepts[group] + slope * x, noise), obs=y)


def main(samples: int = 20_000) -> None:
    random = np.random.default_rng(0)
    group, x = random.integers(GROUPS, size=300), random.normal(size=300)
    y = random.normal(size=GROUPS)[group] + 0.7 * x + random.normal(0, 0.5, size=300)
    mcmc = MCMC(NUTS(model), num_warmup=500, num_samples=samples, progress_bar=False)
    start = time.perf_counter()
    mcmc.run(jax.random.key(0), group, x, y)
    means = [float(mcmc.get_samples()[name].mean()) for name in ("slope", "noise")]
    print(json.dumps({"result": means, "secs": time.perf_counter() - start}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
