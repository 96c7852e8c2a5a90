"""Tables of what an environment offers."""

from collections.abc import Iterable, Sequence

import rich.box
import rich.console
import rich.table

from xla_ml.env.datasets import DATASETS, Dataset
from xla_ml.env.environment import XlaEnv
from xla_ml.env.registration import ENVIRONMENTS
from xla_ml.env.rewards import REWARDS
from xla_ml.extras import MissingExtra

_PIPE_WIDTH = 200


def print_table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for title in titles:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    console = rich.console.Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    console.print(table, "")


def print_environments() -> None:
    print_table(
        ["environment", "observation", "reward"], ((n, *p) for n, p in ENVIRONMENTS.items())
    )


def print_datasets() -> None:
    rows = ((d.uri, _size(d), d.licence, d.description) for d in DATASETS.values())
    print_table(["dataset", "benchmarks", "licence", "description"], rows)


def print_observations(env: XlaEnv) -> None:
    rows = (
        (s.name, _kind(s.space), *_traits(env, s.name), s.description)
        for s in env.observation_spaces.values()
    )
    print_table(
        ["observation", "space", "deterministic", "platform-dependent", "description"], rows
    )


def print_rewards(env: XlaEnv) -> None:
    rows = (
        (r.name, *_traits(env, r.cost, r.baseline or r.cost), r.description)
        for r in REWARDS.values()
    )
    print_table(["reward", "deterministic", "platform-dependent", "description"], rows)


def print_actions(env: XlaEnv) -> None:
    rows = ((i, name, env.action_descriptions[name]) for i, name in enumerate(env.action_names))
    print_table(["number", "action", "description"], rows)


def _size(dataset: Dataset) -> object:
    try:
        return "endless" if dataset.names is None else len(dataset.names)
    except MissingExtra:
        return "needs xla-ml[corpus]"


def _kind(space: object) -> str:
    if shape := getattr(space, "shape", None):
        return f"{getattr(space, 'dtype', '')}[{shape[0]}]"
    return getattr(space, "kind", type(space)).__name__ if shape is None else "number"


def _traits(env: XlaEnv, *observations: str) -> list[str]:
    spaces = [env.observation_spaces[name] for name in observations]
    traits = all(s.is_deterministic for s in spaces), any(s.is_platform_dependent for s in spaces)
    return ["yes" if trait else "no" for trait in traits]
