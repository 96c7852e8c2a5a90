"""Trains policies with tf-agents: behavioural cloning of a search's plans, then PPO."""

from xla_ml.extras import require
from xla_ml.quiet import import_tensorflow

require("tf_agents", "the trainer")
import_tensorflow(legacy_keras=True)
