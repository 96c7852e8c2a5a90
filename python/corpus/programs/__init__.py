"""The built-in programs: networks, simulations, solvers, statistics, signals and snippets."""

from xla_ml.corpus.program import Family
from xla_ml.corpus.programs import (
    differential_equations,
    finance_control,
    flax_fields,
    flax_objectives,
    graphs,
    imaging,
    keras_models,
    library_variants,
    networks_feedforward,
    networks_objectives,
    networks_sequence,
    optimisers,
    physics_fields,
    simulation_dynamics,
    simulation_grids,
    simulation_particles,
    snippets,
    solvers_equations,
    solvers_optimisation,
    solvers_recurrences,
    statistics_estimators,
    statistics_inference,
    statistics_samplers,
    statistics_series,
    tensorflow_ops,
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
    flax_fields,
    flax_objectives,
    keras_models,
    tensorflow_ops,
    optimisers,
    statistics_inference,
    differential_equations,
    physics_fields,
    imaging,
    graphs,
    finance_control,
    snippets,
    library_variants,
]

_PARTS: list[Family] = [family for module in _MODULES for family in module.FAMILIES]


def _joined(name: str) -> Family:
    """Functions of the same name are one family, and so stay in one split."""
    return lambda: (program for part in _PARTS if part.__name__ == name for program in part())


FAMILIES: dict[str, Family] = {part.__name__: _joined(part.__name__) for part in _PARTS}
