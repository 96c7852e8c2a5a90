"""The built-in JAX programs: networks, simulations, solvers and statistics."""

from xla_ml.corpus.program import Family
from xla_ml.corpus.programs import (
    networks_feedforward,
    networks_objectives,
    networks_sequence,
    simulation_dynamics,
    simulation_grids,
    simulation_particles,
    solvers_equations,
    solvers_optimisation,
    solvers_recurrences,
    statistics_estimators,
    statistics_samplers,
    statistics_series,
)

_MODULES = [
    networks_feedforward,
    networks_objectives,
    networks_sequence,
    simulation_dynamics,
    simulation_grids,
    simulation_particles,
    solvers_equations,
    solvers_optimisation,
    solvers_recurrences,
    statistics_estimators,
    statistics_samplers,
    statistics_series,
]

FAMILIES: dict[str, Family] = {
    family.__name__: family for module in _MODULES for family in module.FAMILIES
}
