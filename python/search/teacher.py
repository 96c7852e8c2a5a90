"""Searches training cases, to fill the store with the plans that a policy is to clone."""

import contextlib
import functools
from collections.abc import Callable, Sequence

from xla_ml.compiler.messages import Plan
from xla_ml.errors import CompilerError, OutOfBudget
from xla_ml.measure.case import Case
from xla_ml.measure.objective import Objective
from xla_ml.measure.scorer import Scorer
from xla_ml.progress import say
from xla_ml.search.candidates import Candidates
from xla_ml.search.strategies import guided


def exploring(
    case: Case,
    objective: Objective,
    actions: Sequence[str],
    most_programs: int,
    start: Plan | None = None,
) -> Callable[[Scorer], None]:
    """`explore`, as a job for `run_jobs`."""
    return functools.partial(
        explore,
        case,
        objective=objective,
        actions=actions,
        most_programs=most_programs,
        start=start,
    )


def explore(
    case: Case,
    scorer: Scorer,
    objective: Objective,
    actions: Sequence[str],
    most_programs: int,
    start: Plan | None = None,
) -> None:
    """Runs the tuner's search over `actions`, or tries only the neighbours of `start`.

    The budget counts programs, measured before or not, so a rerun stops where the first run did.
    """
    try:
        with contextlib.suppress(OutOfBudget):
            candidates = Candidates(case, scorer, objective, actions, most_programs)
            if start is None:
                guided(candidates, passes=1)
                return
            for plan in [start, *candidates.without_each(start)]:
                candidates.worth(plan)
            for action in actions:
                candidates.worth(candidates.extend(start, (action,)))
    except CompilerError as error:
        say(f"Skipping {case.name}: {error}")
