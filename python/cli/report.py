"""xla-ml report INPUT [--plan=FILE | --actions=A,B] [--output=PAGE.html]

Writes one self-contained HTML page: each step's effect, the HLO before and after it, and plots of
the costs. Without a plan it reports on the embedded policy's. INPUT is a file or a URI.
"""

from pathlib import Path

from absl import flags

from xla_ml.cli import env_flags
from xla_ml.compiler.messages import Decider, Subject
from xla_ml.compiler.policies import OBJECTIVES
from xla_ml.compiler.worker import Worker
from xla_ml.env.benchmarks import Benchmark
from xla_ml.env.datasets import resolve
from xla_ml.env.report import report
from xla_ml.files import check_writable, write_bytes
from xla_ml.progress import say

_PLAN = flags.DEFINE_string("plan", None, "A plan's file.")
_ACTIONS = flags.DEFINE_list("actions", None, "Or its actions.")
_OBJECTIVE = flags.DEFINE_enum("objective", "runtime", OBJECTIVES, "Or the policy to ask.")
_OUTPUT = flags.DEFINE_string("output", "report.html", "The page.", short_name="o")
_MEASURE = flags.DEFINE_bool("measure", True, "Also time each step. Leave the machine idle.")


def main(arguments: list[str]) -> None:
    if len(arguments) != 1 or not isinstance(benchmark := resolve(arguments[0]), Benchmark):
        raise flags.Error("expected one module")
    if _PLAN.value and _ACTIONS.value is not None:
        raise flags.Error("give --plan or --actions, not both")
    output = Path(_OUTPUT.value)
    if output.resolve() in {Path(name).resolve() for name in (benchmark.path, _PLAN.value or "")}:
        raise flags.Error("--output would overwrite an input")
    check_writable(output)
    with env_flags.make_env(benchmark=benchmark, reward_space=None) as env:
        actions = _ACTIONS.value
        if actions is None:
            subject = Subject(benchmark.path, env.threads)
            with Worker(embedded=True) as worker:
                if _PLAN.value:
                    outcome = worker.decide(subject, Decider(plan_file=Path(_PLAN.value)))
                    actions = list(outcome.plan)
                    for warning in outcome.dropped:
                        say(warning)
                else:
                    actions = list(worker.ask_policy(subject, _OBJECTIVE.value))
        name = benchmark.source.name if benchmark.source else benchmark.uri
        page = report(env, tuple(actions), name, _MEASURE.value)
    write_bytes(output, page.encode(errors="replace"))
    print(output)
