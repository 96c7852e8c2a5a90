"""xla-ml rules [learn | list | prove] [flags]

  learn --data_path=CORPUS --output=FILE   mines the corpus, proves rules for it, and lists them
  list [--data_path=CORPUS]                lists the rules, with how often each fires in the corpus
  prove --rules=FILE                       proves each rule of a file that was edited, and seals it

With no word, it learns if there is an --output, and else lists. `learn` goes on from its --output,
if that exists and there is no --rules.
"""

from collections.abc import Sequence
from pathlib import Path

from absl import flags

from xla_ml.cli import gin_flags
from xla_ml.cli.main import reject_arguments
from xla_ml.corpus.manifest import RANDOM_FAMILY, SPLITS, Corpus
from xla_ml.errors import XlaMlError
from xla_ml.farm import Farm
from xla_ml.files import check_writable, write_json
from xla_ml.measure.case import Module
from xla_ml.rules.examples import count_firings
from xla_ml.rules.rule import SHIPPED_RULES, Rule, read_rules, write_proved_rules

_DATA_PATH = flags.DEFINE_string("data_path", None, "The corpus.")
_SPLIT = flags.DEFINE_enum(
    "split", "all", [*SPLITS, "all"], "The modules to learn from or count in."
)
_FILTER = flags.DEFINE_string("module_filter", None, "Only modules whose names match.")
_RULES = flags.DEFINE_string(
    "rules", None, "A file of rules, or `none`. Default: the shipped ones."
)
_OUTPUT = flags.DEFINE_string("output", None, "Where `learn` writes the rules.")
_REPORT = flags.DEFINE_string(
    "report", None, "Also judge the model on the other splits, and write that here as JSON."
)
_TIMEOUT_SECS = 120


def main(arguments: list[str]) -> None:
    word, *rest = arguments or ["learn" if _OUTPUT.value else "list"]
    reject_arguments(rest)
    if word not in ("learn", "list", "prove"):
        raise flags.Error(f"expected learn, list or prove, not {word!r}")
    if word == "learn" and not (_DATA_PATH.value and _OUTPUT.value):
        raise flags.Error("learn needs --data_path and --output")
    if word != "learn" and (_OUTPUT.value or _REPORT.value):
        raise flags.Error("--output and --report are for learn")
    if word != "learn" and _RULES.value == "none":
        raise flags.Error("--rules=none is for learn")
    resumes = _OUTPUT.value and Path(_OUTPUT.value).is_file()
    path = Path(_RULES.value or (resumes and _OUTPUT.value) or SHIPPED_RULES)
    if word == "prove":
        if not _RULES.value:
            raise flags.Error("prove needs --rules")
        return _prove(path)
    with Farm(timeout_secs=_TIMEOUT_SECS) as farm:
        rules = [] if _RULES.value == "none" else read_rules(path)
        modules = _modules(_SPLIT.value) if _DATA_PATH.value else []
        if word == "learn":
            path = Path(_OUTPUT.value or "")
            rules = _learn(farm, modules, path, rules)
        _list(rules, count_firings(farm, modules, path) if modules else [], len(modules))


def _modules(split: str) -> list[Module]:
    chosen = Corpus.open(Path(_DATA_PATH.value or "")).select(split, _FILTER.value)
    # Generated programs are not what people run.
    return [module for module in chosen if module.family != RANDOM_FAMILY] or chosen


def _prove(path: Path) -> None:
    from xla_ml.rules.library import in_parallel
    from xla_ml.rules.prover import objection_to

    rules = read_rules(path, needs_proofs=False)
    objections = zip(rules, in_parallel(objection_to, rules, "Proving"), strict=True)
    faults = [f"\n  rule {n}, {rule}: {why}" for n, (rule, why) in enumerate(objections, 1) if why]
    if faults:
        raise XlaMlError(f"{path} is left as it was; mend or remove these:{''.join(faults)}")
    write_proved_rules(path, rules)
    print(f"All {len(rules)} rules of {path} are proved")


def _learn(
    farm: Farm, modules: Sequence[Module], output: Path, given: Sequence[Rule]
) -> list[Rule]:
    from xla_ml.trainer.combiner.learning import Learning
    from xla_ml.trainer.combiner.report import held_out_report

    gin_flags.parse()
    for path in filter(None, (_OUTPUT.value, _REPORT.value)):
        check_writable(Path(path))
    others = [module for module in _modules("all") if _SPLIT.value not in ("all", module.split)]
    if _REPORT.value and not others:
        raise flags.Error("--report needs modules outside --split; add --split=train")
    learning = Learning(farm, modules, output, given)
    rules = learning.run()
    if _REPORT.value:
        splits = {split: [m for m in others if m.split == split] for split in SPLITS}
        report = {
            split: held_out_report(farm, own, learning.model, learning.pairs)
            for split, own in splits.items()
            if own
        }
        write_json(Path(_REPORT.value), {"version": 1, "pairs": len(learning.pairs), **report})
    return rules


def _list(rules: Sequence[Rule], firings: Sequence[tuple[int, int]], modules: int) -> None:
    if not modules:
        print(*(f"{rule.found_by:8}  {rule}" for rule in rules), f"{len(rules)} rules", sep="\n")
        return
    print(f"{'fired':>7}  {'modules':>7}  found by  rule")
    rows = sorted(zip(firings, rules, strict=True), key=lambda row: -row[0][0])
    for (times, places), rule in rows:
        print(f"{times:7}  {places:7}  {rule.found_by:8}  {rule}")
    fired = [rule for (times, _), rule in rows if times]
    print(
        f"{len(fired)} of {len(rules)} rules fired in {modules} modules; the model found "
        f"{sum(rule.found_by == 'model' for rule in fired)} of those"
    )
