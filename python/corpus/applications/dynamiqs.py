"""Dynamiqs: open and closed quantum systems, and their control."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import seeded, variants
from xla_ml.corpus.programs.shapes import f64


@variants(())
def kerr_resonator_sweep() -> Call:
    """The photon number of a driven, lossy Kerr resonator over time, for a range of detunings."""
    import dynamiqs as dq

    levels = 32

    def sweep(detunings: Any, drive: Any) -> Any:
        a = dq.destroy(levels)
        kerr = 0.02 * a.dag() @ a.dag() @ a @ a
        hamiltonian = detunings[:, None, None] * dq.number(levels) - kerr + drive * (a + a.dag())
        result = dq.mesolve(
            hamiltonian,
            [0.7 * a],
            dq.fock_dm(levels, 0),
            jnp.linspace(0, 4, 41),
            exp_ops=[dq.number(levels), a],
            save_states=False,
            progress_meter=False,
        )
        return result.expects, result.final_state.to_jax()

    return sweep, np.linspace(-1, 1, 16, dtype=np.float32), np.array(0.8, np.float32)


@variants((f64,))
def transmon_gate_gradient(real: Any) -> Call:
    """The gradient of a two-transmon gate's infidelity with respect to stepwise pulses."""
    import dynamiqs as dq

    slices, qubits = 100, np.array([0, 1, 4, 5])
    cnot = np.eye(4)[[0, 1, 3, 2]]

    def infidelity(pulses: Any) -> Any:
        a, b = dq.destroy(4, 4)
        times = jnp.linspace(0, 50, slices + 1)
        hamiltonian = 0.6 * a.dag() @ a + 0.03 * (a.dag() @ b + b.dag() @ a)
        for mode in a, b:
            hamiltonian -= 0.9 * mode.dag() @ mode.dag() @ mode @ mode
        for mode, (in_phase, quadrature) in zip((a, b), pulses, strict=True):
            hamiltonian += dq.pwc(times, in_phase, mode + mode.dag())
            hamiltonian += dq.pwc(times, quadrature, 1j * (mode.dag() - mode))
        result = dq.sepropagator(
            hamiltonian, jnp.array([0.0, 50.0]), save_propagators=False, progress_meter=False
        )
        gate = result.final_propagator.to_jax()[qubits][:, qubits]
        return 1 - jnp.abs(jnp.vdot(cnot, gate) / 4) ** 2 + jnp.mean(jnp.diff(pulses) ** 2)

    return jax.value_and_grad(infidelity), 0.05 * seeded().randn(2, 2, slices)


APPLICATIONS: list[Family] = [kerr_resonator_sweep, transmon_gate_gradient]
