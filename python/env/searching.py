"""Simple searches from where an episode stands."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from xla_ml.compiler.messages import Plan
from xla_ml.env.environment import STOP, XlaEnv


@dataclass(frozen=True)
class Trial:
    action: str
    reward: float
    had_effect: bool
    error: str = ""


def allowed_actions(env: XlaEnv) -> list[str]:
    """Those that are not masked, less `stop`."""
    names = zip(env.action_names, env.action_masks(), strict=True)
    return [name for name, is_allowed in names if is_allowed and name != STOP]


def random_action(env: XlaEnv, random: np.random.Generator) -> str | None:
    allowed = allowed_actions(env)
    return allowed[random.integers(len(allowed))] if allowed else None


def take(env: XlaEnv, action: str, force: bool = False) -> Trial:
    _, reward, _, _, info = env.multistep([action], force)
    return Trial(action, reward, not info["action_had_no_effect"], info.get("error", ""))


def try_all_actions(env: XlaEnv) -> list[Trial]:
    """What each allowed action would earn, the best first."""
    trials = []
    for action in allowed_actions(env):
        with env.fork() as fork:
            trials.append(take(fork, action))
    return sorted(
        trials, key=lambda trial: (bool(trial.error), -trial.reward, not trial.had_effect)
    )


def greedy(env: XlaEnv, steps: int) -> Iterator[Trial]:
    """Takes the best action, for as long as one earns something."""
    for _ in range(steps):
        trials = try_all_actions(env)
        if not trials or trials[0].reward <= 0:
            return
        yield take(env, trials[0].action)


def hill_climb(env: XlaEnv, tries: int, random: np.random.Generator) -> Iterator[Trial]:
    """Tries random actions, and takes those that earn something."""
    for _ in range(tries):
        if action := random_action(env, random):
            with env.fork() as fork:
                gains = take(fork, action).reward > 0
            if gains:
                yield take(env, action)


def simplified(env: XlaEnv) -> Plan:
    """The episode's plan, less each action without which it earns as much."""
    plan, reward = env.plan, env.episode_reward or 0
    with env.fork() as fork:
        for index in reversed(range(len(plan))):
            shorter = plan[:index] + plan[index + 1 :]
            fork.reset(options={"benchmark": env.benchmark})
            has_failed = "error" in fork.multistep(shorter)[-1]
            if not has_failed and fork.plan == shorter and (fork.episode_reward or 0) >= reward:
                plan = shorter
    return plan
