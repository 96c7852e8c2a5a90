import json

import numpy as np
import pytest
from forked import xla_ml_forked
from helpers import layer_norm, pairwise

from xla_ml.trainer.importance import Decision, Explainer, describe, summarize
from xla_ml.trainer.networks import Actor, Specs, make_specs
from xla_ml.trainer.vocabulary import Vocabulary

NAMES = ["first", "idle", "third"]


def test_values_add_up_to_the_lead_and_an_idle_feature_is_found():
    actor = Actor(Specs(("stop", "cse"), dict.fromkeys(NAMES, (0, 9)), (8,)))
    random = np.random.default_rng(0)
    weights = [random.normal(size=weight.shape) for weight in actor.get_weights()]
    weights[0][1] = 0
    actor.set_weights(weights)
    rows, none = random.uniform(0, 9, (12, 3)).astype(np.float32), np.zeros(2, np.float32)
    explainer = Explainer(actor, [Decision("m", 0, None, row, (True, True), none) for row in rows])
    explanations = explainer.explain_all(explainer.sample(6))
    for found in explanations:
        seen = {"features": found.decision.features[None], "noise": 0, "actions_taken": none[None]}
        lead = np.ptp(actor.apply(seen).numpy())
        assert describe(found, NAMES)["lead"] == pytest.approx(lead, abs=1e-4)
    assert summarize(explanations, NAMES)["useless"] == ["idle"]
    vocabulary = Vocabulary(("stop", "cse"), {name: [0, 9] for name in NAMES})
    pattern = summarize(explanations, NAMES)["gin_binding"].split("'")[1]
    assert list(make_specs(vocabulary, pattern).ranges) == ["first", "third"]


def test_the_command_explains_a_corpus_and_a_decision(save, tmp_path):
    module = save(pairwise(512), "modules/a.hlo")
    save(layer_norm(), "modules/b.hlo")
    xla_ml_forked("corpus", "hlo", module.parent, "--split=train", f"--output_dir={tmp_path}/c")
    flags = [f"--data_path={tmp_path}/c", f"--output_dir={tmp_path}", "--num_examples=3"]
    xla_ml_forked("importance", *flags)
    xla_ml_forked("importance", module, *flags)
    for name in ("importance", "decision"):
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert max(json.loads((tmp_path / "importance.json").read_text())["importance"].values()) > 0
    decision = json.loads((tmp_path / "decision.json").read_text())
    assert decision["chosen"] != "stop"
    assert decision["lead"] > 0
