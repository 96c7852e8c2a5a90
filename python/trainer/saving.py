"""Saves policies as hlo-opt-ml loads and embeds them (see docs/formats.md)."""

from pathlib import Path

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tf_agents.agents.tf_agent import TFAgent
from tf_agents.policies.policy_saver import PolicySaver

from xla_ml.compiler.training_log import ACTION, LOGITS
from xla_ml.files import replacing, write_json
from xla_ml.trainer.networks import Specs

POLICY_VERSION = 1
GREEDY = "saved_policy"
SAMPLING = "saved_collect_policy"

# The name in the log, and the type, of each output of the `action` signature.
_OUTPUTS = {"action": (ACTION, "int64_t"), "info/dist_params/logits": (LOGITS, "float")}


class Saver:
    def __init__(self, agent: TFAgent, specs: Specs) -> None:
        self._actions = specs.actions
        policies = {GREEDY: agent.policy, SAMPLING: agent.collect_policy}
        self._savers = {
            name: PolicySaver(policy, batch_size=1, use_nest_path_signatures=True)
            for name, policy in policies.items()
        }

    def save(self, folder: Path) -> None:
        """Writes the greedy and the sampling policy into `folder`."""
        with replacing(folder) as draft, tf.summary.record_if(False):
            for name, saver in self._savers.items():
                saver.save(str(draft / name))
                spec = {"version": POLICY_VERSION, "actions": self._actions}
                write_json(draft / name / "policy_spec.json", spec)
                write_json(draft / name / "output_spec.json", _output_spec(draft / name))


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
