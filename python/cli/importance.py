"""xla-ml importance [MODULE] [--data_path=CORPUS] [--model_path=POLICY] --output_dir=DIR

Writes SHAP values for a policy, as JSON and as a plot. For a corpus: each feature's importance, and
the gin binding that trains without the useless ones. For a MODULE: what led to one decision,
against the corpus's decisions or, without one, the module's own.
"""

from pathlib import Path

from absl import flags

from xla_ml.compiler.policies import policy_folder
from xla_ml.corpus.manifest import SPLITS, Corpus
from xla_ml.errors import XlaMlError
from xla_ml.farm import Farm
from xla_ml.files import check_writable, write_json
from xla_ml.measure.case import Case, Module
from xla_ml.trainer.collection import trace_policy
from xla_ml.trainer.importance import Decision, Explainer, decisions_of, describe, summarize
from xla_ml.trainer.importance_plots import plot_corpus, plot_decision
from xla_ml.trainer.networks import Actor
from xla_ml.trainer.saving import load_actor

_DATA_PATH = flags.DEFINE_string("data_path", None, "The corpus.")
_POLICY = flags.DEFINE_string("model_path", "runtime", "runtime, memory, size or a folder.")
flags.DEFINE_alias("policy_path", "model_path")
_OUTPUT_DIR = flags.DEFINE_string("output_dir", None, "Where to write.", required=True)
_SPLIT = flags.DEFINE_enum("split", "train", [*SPLITS, "all"], "The corpus's modules to use.")
_EXAMPLES = flags.DEFINE_integer("num_examples", 300, "Decisions to explain.", lower_bound=1)
_DECISION = flags.DEFINE_integer(
    "decision", None, "Which of MODULE's, from 0. Default: the first that is not `stop`.", 0
)


def _decisions(modules: list[Module], actor: Actor) -> list[Decision]:
    with Farm() as farm:
        traces = trace_policy(farm, [Case(m) for m in modules], policy_folder(_POLICY.value))
    found = [d for case, trace in traces.items() for d in decisions_of(case.name, trace, actor)]
    if not found:
        raise XlaMlError("the policy has no choice to make there, so there is nothing to explain")
    return found


def main(arguments: list[str]) -> None:
    if len(arguments) > 1 or not (arguments or _DATA_PATH.value):
        raise flags.Error("expected --data_path, one HLO file, or both")
    if _DECISION.present and not arguments:
        raise flags.Error("--decision needs a module")
    output = Path(_OUTPUT_DIR.value) / ("decision.json" if arguments else "importance.json")
    check_writable(output)
    actor = load_actor(_POLICY.value)
    names, usual = list(actor.specs.ranges), []
    own = _decisions([Module(a, Path(a), "", "") for a in arguments], actor) if arguments else []
    if _DATA_PATH.value:
        modules = Corpus.open(Path(_DATA_PATH.value)).select(_SPLIT.value)
        usual = _decisions(modules[:: max(len(modules) // _EXAMPLES.value, 1)], actor)
    explainer = Explainer(actor, usual or own)
    if own:
        if (_DECISION.value or 0) >= len(own):
            raise XlaMlError(f"the policy makes {len(own)} decisions there, numbered from 0")
        wanted = own if _DECISION.value is None else [own[_DECISION.value]]
        acting = (e for e in map(explainer.explain, wanted) if e.chosen != "stop")
        found = next(acting, None) or explainer.explain(wanted[0])
        write_json(output, describe(found, names))
        plot_decision(found, names, output.with_suffix(".png"))
        print(f"Decision {found.decision.number} of {len(own)} is {found.chosen}.")
    else:
        explanations = explainer.explain_all(explainer.sample(_EXAMPLES.value))
        summary = summarize(explanations, names)
        write_json(output, summary)
        plot_corpus(explanations, names, output.with_suffix(".png"))
        print(f"Most important: {', '.join(list(summary['importance'])[:5])}.")
        print(f"{len(summary['useless'])} of {len(names)} features are of no use.")
    print(f"Wrote {output} and {output.with_suffix('.png').name}")
