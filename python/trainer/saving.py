"""Saves policies as hlo-opt-ml loads and embeds them (see docs/formats.md), and reads them back."""

from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tf_agents.policies.policy_saver import PolicySaver
from tf_agents.policies.tf_policy import TFPolicy
from tf_agents.trajectories import PolicyStep, TimeStep, time_step_spec

from xla_ml.compiler.messages import Plan
from xla_ml.compiler.policies import (
    GREEDY,
    POLICY_VERSION,
    SAMPLING,
    SPEC,
    policy_folder,
    read_policy_spec,
)
from xla_ml.compiler.training_log import ACTION, LOGITS, MASK, TAKEN
from xla_ml.errors import XlaMlError
from xla_ml.files import replacing, write_json
from xla_ml.trainer.networks import FEATURES, NOISE, Actor, Specs

# The name in the log, and the type, of each output of the `action` signature.
_OUTPUTS = {"action": (ACTION, "int64_t"), "info/logits": (LOGITS, "float")}
_ENSEMBLE = "members", "caution", "margin"


class _ByName(TFPolicy):
    """The actor with an input for each feature, so that the compiler can bind them by name."""

    def __init__(self, actor: Actor, sampling: bool) -> None:
        specs = actor.specs
        inputs = {name: tf.TensorSpec((), tf.float32, name) for name in specs.ranges}
        inputs.update({name: specs.observation[name] for name in (MASK, TAKEN)})
        info = {"logits": tf.TensorSpec([len(specs.actions)], tf.float32)} if sampling else ()
        super().__init__(time_step_spec(inputs), specs.action, info_spec=info, clip=False)
        self._actor = actor
        self._sampling = sampling

    def _variables(self) -> list[tf.Variable]:
        return self._actor.weights

    def _action(self, time_step: TimeStep, policy_state: Any, seed: Any = None) -> PolicyStep:
        inputs = time_step.observation
        columns = [inputs[name] for name in self._actor.specs.ranges]
        features = tf.stack(columns, axis=-1) if columns else inputs[TAKEN][:, :0]
        logits = self._actor.logits({**inputs, FEATURES: features, NOISE: tf.zeros_like(features)})
        if not self._sampling:
            return PolicyStep(tf.argmax(logits, axis=-1), policy_state)
        action = tf.random.categorical(logits, 1, seed=seed)[:, 0]
        return PolicyStep(action, policy_state, {"logits": logits})


class Saver:
    """`trained_threads` is the most threads that any training case was measured with."""

    def __init__(self, actor: Actor, trained_threads: int, problem: str = "module") -> None:
        self._spec = {
            "version": POLICY_VERSION,
            "actions": actor.specs.actions,
            "problem": problem,
            "trained_threads": trained_threads,
            "network": {
                "hidden_units": actor.specs.hidden_units,
                **{name: getattr(actor.specs, name) for name in _ENSEMBLE},
                "features": [[name, *bounds] for name, bounds in actor.specs.ranges.items()],
            },
        }
        self._savers = {
            name: PolicySaver(_ByName(actor, name == SAMPLING), batch_size=1)
            for name in (GREEDY, SAMPLING)
        }

    def save(self, folder: Path, best_single_plan: Plan | None) -> None:
        """Writes the greedy and the sampling policy into `folder`."""
        with replacing(folder) as draft, tf.summary.record_if(False):
            for name, saver in self._savers.items():
                saver.save(str(draft / name))
                write_json(
                    draft / name / SPEC, {**self._spec, "best_single_plan": best_single_plan}
                )
                write_json(draft / name / "output_spec.json", _output_spec(draft / name))


def load_actor(policy: str) -> Actor:
    """`policy` is a folder that Saver wrote, or the name of a shipped policy."""
    folder, spec = policy_folder(policy), read_policy_spec(policy)
    try:
        network = spec["network"]
        ranges = {name: (low, high) for name, low, high in network["features"]}
        ensemble = {name: network[name] for name in _ENSEMBLE if name in network}
        actor = Actor(
            Specs(tuple(spec["actions"]), ranges, tuple(network["hidden_units"]), **ensemble)
        )
        actor.set_weights([v.numpy() for v in tf.saved_model.load(str(folder)).model_variables])
    except (LookupError, TypeError, ValueError, OSError, tf.errors.OpError) as error:
        raise XlaMlError(
            f"{folder} is damaged, or is not a policy that `xla-ml train` made ({error})"
        ) from None
    return actor


def _output_spec(folder: Path) -> list[dict[str, object]]:
    model = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    outputs = model.meta_graphs[0].signature_def["action"].outputs
    entries: list[dict[str, object]] = []
    for key, (logging_name, element_type) in _OUTPUTS.items():
        if key in outputs:
            name, _, port = outputs[key].name.partition(":")
            shape = [dimension.size for dimension in outputs[key].tensor_shape.dim]
            spec = {"name": name, "port": int(port), "type": element_type, "shape": shape}
            entries.append({"logging_name": logging_name, "tensor_spec": spec})
    return entries
