"""Jaxley: biophysical models of neurons."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import seeded, variants
from xla_ml.corpus.programs.shapes import f64


def _cell(parents: list[int], compartments: int) -> Any:
    import jaxley as jx

    return jx.Cell(jx.Branch(jx.Compartment(), ncomp=compartments), parents=parents)


@variants((f64,))
def conductance_fit(real: Any) -> Call:
    """The gradient of a branched neuron's voltage statistics with respect to its conductances."""
    import jaxley as jx
    from jaxley.channels import HH

    cell = _cell([-1, 0, 0, 1, 1, 2, 2], 4)
    cell.insert(HH())
    cell.branch(0).loc(0.0).record("v", verbose=False)
    cell.branch(6).loc(1.0).record("v", verbose=False)
    for name in "HH_gNa", "HH_gK", "HH_gLeak":
        cell.branch("all").make_trainable(name, verbose=False)

    def simulate(params: Any, current: Any) -> Any:
        stimuli = cell.branch(0).loc(0.0).data_stimulate(current, None)
        return jx.integrate(cell, params=params, data_stimuli=stimuli)

    def loss(params: Any, currents: Any) -> Any:
        voltages = jax.vmap(simulate, (None, 0))(params, currents)
        return jnp.mean((voltages.mean(-1) + 55) ** 2 + (voltages.std(-1) - 25) ** 2)

    currents = np.linspace(0.1, 0.5, 8)[:, None] * (np.arange(400) > 40)
    return jax.value_and_grad(loss), cell.get_parameters(), currents


@variants(())
def network_simulation() -> Call:
    """The output voltages of two layers of Hodgkin-Huxley neurons that synapses connect."""
    import jaxley as jx
    from jaxley.channels import HH
    from jaxley.connect import fully_connect
    from jaxley.synapses import IonotropicSynapse

    network = jx.Network([_cell([-1, 0, 0], 2)] * 12)
    inputs, outputs = list(range(8)), list(range(8, 12))
    fully_connect(network.cell(inputs), network.cell(outputs), IonotropicSynapse())
    network.insert(HH())
    network.cell(outputs).branch(0).comp(0).record("v", verbose=False)

    def simulate(currents: Any) -> Any:
        stimuli = network.cell(inputs).branch(0).comp(0).data_stimulate(currents, None)
        return jx.integrate(network, data_stimuli=stimuli)

    random = seeded()
    currents = random.uniform(0.05, 0.2, (8, 1)) * (
        np.arange(1200) > random.randint(200, size=(8, 1))
    )
    return simulate, currents.astype(np.float32)


APPLICATIONS: list[Family] = [conductance_fit, network_simulation]
