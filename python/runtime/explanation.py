"""A plan in words."""

from xla_ml.compiler.policies import OBJECTIVES
from xla_ml.compiler.trials import Rewritten
from xla_ml.runtime.request import Request


class Explanation(str):
    """Text that a notebook or a prompt shows as it is, without quotes."""

    # The actions, as `hlo-opt-ml --actions` takes them.
    plan: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return str(self)


def explain_fallback(name: str, reason: str) -> Explanation:
    return Explanation(f"{name} goes to stock XLA: {reason}.")


def explain_plan(name: str, request: Request, rewritten: Rewritten, is_tuned: bool) -> Explanation:
    if rewritten.note:
        return explain_fallback(name, rewritten.note)
    shipped = request.policy in (*OBJECTIVES, "default")
    policy = f"the {request.policy} policy" if shipped else f"the policy in {request.policy}"
    source = f"a search of {request.tune_secs:g} s" if is_tuned else policy
    lines = [f"The plan for {name}, from {source}:"]
    width = max(map(len, rewritten.plan), default=0)
    steps = zip(rewritten.plan, rewritten.descriptions, strict=True)
    lines += [f"  {action:{width}}  {description}" for action, description in steps]
    if not rewritten.plan:
        lines.append("  no action: stock XLA")
    if rewritten.gain:
        lines.append(rewritten.gain)
    if rewritten.dropped:
        lines.append("Dropped by a guard:")
        lines += [f"  {sentence}" for sentence in rewritten.dropped]
    if rewritten.xla_flags:
        part = "The settings alone" if rewritten.module else "The same"
        lines.append(f"{part}, without xla-ml (for every program in the process):")
        lines.append(f'  XLA_FLAGS="{rewritten.xla_flags}"')
    if rewritten.module:
        lines.append("No XLA flag stands for its rewrites.")
    if request.tune_secs and not is_tuned:
        lines.append("It has not been tuned: that takes a call on real arguments.")
    explanation = Explanation("\n".join(lines))
    explanation.plan = rewritten.plan
    return explanation
