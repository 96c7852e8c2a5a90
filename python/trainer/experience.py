"""Turns traces into tf-agents trajectories, binding actions and features by name."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from tf_agents.trajectories import StepType, Trajectory

from xla_ml.compiler.training_log import ACTION, LOGITS, MASK, REWARD, TAKEN, Trace
from xla_ml.errors import XlaMlError
from xla_ml.trainer.networks import Specs


def to_trajectory(traces: Sequence[Trace], specs: Specs) -> Trajectory:
    """One row, [1, steps + 1], of all the episodes end to end.

    The discount is 0 at the end of each. The last step only closes the last transition, and has
    to be given no weight.
    """
    bound = [_bind(trace, specs) for trace in traces]
    columns = {
        name: np.concatenate([*(episode[name] for episode in bound), bound[0][name][:1]])[None]
        for name in bound[0]
    }
    # Nothing is marked LAST, since tf-agents would mask that step out.
    step_type = np.full(columns[ACTION].shape, StepType.MID, np.int32)
    trajectory = Trajectory(
        step_type=step_type,
        observation={name: columns[name] for name in specs.observation},
        action=columns[ACTION],
        policy_info={"dist_params": {"logits": columns[LOGITS]}} if LOGITS in columns else (),
        next_step_type=step_type,
        reward=columns[REWARD],
        discount=columns["discount"],
    )
    return tf.nest.map_structure(tf.constant, trajectory)


def step_weights(traces: Sequence[Trace], weights: Sequence[float]) -> tf.Tensor:
    """Spreads a weight for each episode over its steps in `to_trajectory`."""
    steps = np.repeat(weights, [len(trace) for trace in traces])
    return tf.constant(np.append(steps, 0)[None], tf.float32)


def _bind(trace: Trace, specs: Specs) -> dict[str, np.ndarray]:
    taken = [trace.actions[index] for index in trace.columns[ACTION][:, 0]]
    missing = {*specs.actions} - {*trace.actions} | {*specs.ranges} - {*trace.columns}
    if differences := missing | {*taken} - {*specs.actions}:
        raise XlaMlError(
            f"the traces and the vocabulary differ in {', '.join(sorted(differences))}; "
            "make the vocabulary from these traces with `xla-ml vocab`"
        )
    order = [trace.actions.index(action) for action in specs.actions]
    columns = {name: trace.columns[name][:, 0] for name in (*specs.ranges, REWARD)}
    for name in {MASK, TAKEN, LOGITS} & {*trace.columns}:
        columns[name] = trace.columns[name][:, order]
    columns[ACTION] = np.array([specs.actions.index(action) for action in taken], np.int64)
    columns["discount"] = (np.arange(len(trace)) < len(trace) - 1).astype(np.float32)
    return columns
