"""Plays a policy against the measurement store, thousands of episodes a second.

A setting leaves the module as it is, so the compiler is asked for an observation only once for
each sequence of rewrites. What settings change (`step`, `actions_taken` and the mask of their
rivals) is kept track of here.
"""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from xla_ml.compiler.messages import CompilerInfo, Plan
from xla_ml.compiler.training_log import MASK, REWARD, TAKEN, Trace
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError
from xla_ml.farm import Farm
from xla_ml.measure.case import Case
from xla_ml.search.known_plans import KnownPlans
from xla_ml.trainer.experience import (
    Augmentation,
    Observations,
    Playground,
    Policy,
    Rollouts,
    Steps,
    observations_of,
)
from xla_ml.trainer.networks import FEATURES, NOISE, Specs
from xla_ml.trainer.predicting import Played, PredictedRewards

_STOP = 0
_SINGLE_PLANS_TRIED = 40


@dataclass(eq=False)
class _State:
    case: int
    plan: Plan
    observation: Observations = field(default_factory=dict)
    children: dict[int, "_State"] = field(default_factory=dict)


class Simulator(Playground):
    """`all_known` has one for each case. Replace an entry when its case was measured again.

    With `predicted`, a plan that was not measured earns what the cost model says, where that was
    asked. A measurement always overrules it.
    """

    def __init__(
        self,
        cases: Sequence[Case],
        all_known: Sequence[KnownPlans],
        specs: Specs,
        farm: Farm,
        info: CompilerInfo,
        predicted: PredictedRewards | None = None,
        read_teacher: Callable[[], Sequence[Trace]] = list,
    ) -> None:
        self._predicted, self._read_teacher = predicted, read_teacher
        self.cases = cases
        self.all_known = list(all_known)
        self._specs = specs
        self._farm = farm
        self._augmentation = Augmentation()
        self._info = info
        keys = np.array([info.setting_keys.get(action, "") for action in specs.actions])
        self._rivals = (keys[:, None] == keys) & (keys != "")
        self._step_column = np.array([name == "step" for name in specs.ranges], np.float32)
        self._compiled: dict[tuple[int, Plan], Observations] = {}
        self._states: dict[tuple[int, Plan], _State] = {}
        self._unobserved: list[_State] = []
        self._roots = [self._state(i, case.module.pinned) for i, case in enumerate(cases)]

    def sample(self, random: np.random.Generator, most: int) -> np.ndarray:
        return random.permutation(len(self.cases))[:most]

    @functools.cached_property
    def demonstrations(self) -> tuple[Steps, np.ndarray]:
        traces = self._read_teacher()
        return Steps.of(traces, self._specs), np.array([t.columns[REWARD].sum() for t in traces])

    def play(
        self,
        policy: Policy,
        cases: np.ndarray,
        random: np.random.Generator | None = None,
        sampling: bool = False,
    ) -> Rollouts:
        states = [self._roots[case] for case in cases]
        allowed = np.ones((len(self.cases), len(self._specs.actions)), np.int64)
        noise = np.zeros((len(cases), len(self._specs.ranges)), np.float32)
        if random is not None:
            allowed[:, 1:] = random.random(allowed[:, 1:].shape) >= self._augmentation.forbidding
            noise += (
                random.standard_normal(noise.shape, np.float32) * self._augmentation.feature_noise
            )
        playing = np.arange(len(states))
        rounds = []
        while len(playing):
            self._observe_new_states()
            seen = [states[episode].observation for episode in playing]
            batch = {name: np.array([row[name] for row in seen]) for name in seen[0]}
            batch[MASK] *= allowed[cases[playing]]
            logits = policy({**batch, NOISE: noise[playing]})
            luck = random.gumbel(size=logits.shape) if random and sampling else 0
            actions = np.argmax(logits + luck, axis=1)
            rounds.append((playing, actions, logits, batch[FEATURES], batch[MASK], batch[TAKEN]))
            playing, moves = playing[actions != _STOP], actions[actions != _STOP]
            for episode, action in zip(playing.tolist(), moves.tolist(), strict=True):
                states[episode] = self._child(states[episode], action)

        columns = [np.concatenate(column) for column in zip(*rounds, strict=True)]
        order = np.argsort(columns[0], kind="stable")
        episodes, actions, logits, features, mask, taken = (column[order] for column in columns)
        observations = {FEATURES: features, NOISE: noise[episodes], MASK: mask, TAKEN: taken}
        steps = Steps(observations, actions, episodes, logits)
        rewards = self._rewards([(state.case, state.plan) for state in states], sampling)
        return Rollouts(steps, cases, [state.plan for state in states], rewards)

    def best_single_plan(self) -> Plan:
        """Of the plans that are best on some case, the one that earns most over all of them."""
        actions = self._specs.actions

        def mean_reward(plan: Plan) -> float:
            priority = np.array([len(plan) - plan.index(a) if a in plan else -1 for a in actions])
            priority[_STOP] = 0
            played = self.play(
                lambda rows: np.where(rows[MASK] > rows[TAKEN], priority, -1),
                np.arange(len(self.cases)),
            )
            return float(played.rewards.mean())

        winners = Counter(known_plans.best() for known_plans in self.all_known)
        known = [plan for plan, _ in winners.most_common() if set(plan) <= set(actions)]
        return max([(), *known[:_SINGLE_PLANS_TRIED]], key=mean_reward)

    def _rewards(self, played: Sequence[Played], may_predict: bool) -> np.ndarray:
        known = self._predicted.known if self._predicted else {}
        unmeasured = [
            (case, plan) for case, plan in played if plan not in self.all_known[case].scores
        ]
        if self._predicted and may_predict:
            self._predicted.add(unmeasured)
        rewards = {each: known[each] for each in unmeasured if each in known}
        return np.array(
            [rewards.get((c, plan), self.all_known[c].reward(plan)) for c, plan in played]
        )

    def _child(self, state: _State, action: int) -> _State:
        if action not in state.children:
            state.children[action] = self._state(
                state.case, (*state.plan, self._specs.actions[action])
            )
        return state.children[action]

    def _state(self, case: int, plan: Plan) -> _State:
        key = case, self._info.canonical(plan)
        if key not in self._states:
            self._states[key] = _State(*key)
            self._unobserved.append(self._states[key])
        return self._states[key]

    def _observe_new_states(self) -> None:
        def rewritten(state: _State) -> tuple[int, Plan]:
            return state.case, tuple(a for a in state.plan if not self._info.setting_keys[a])

        def compile_(worker: Worker, key: tuple[int, Plan]) -> Observations:
            trace = worker.replay(self.cases[key[0]].subject, key[1])
            return {name: rows[-1] for name, rows in observations_of(trace, self._specs).items()}

        missing = sorted({rewritten(state) for state in self._unobserved} - self._compiled.keys())
        for key, result in zip(missing, self._farm.map_here(compile_, missing), strict=True):
            self._compiled[key] = self._dead_end() if isinstance(result, CompilerError) else result
        for state in self._unobserved:
            case, rewrites = rewritten(state)
            base = self._compiled[case, rewrites]
            taken = np.array([action in state.plan for action in self._specs.actions])
            forbidden = np.array(
                [a in self.cases[case].module.forbidden for a in self._specs.actions]
            )
            state.observation = {
                FEATURES: base[FEATURES] + self._step_column * (len(state.plan) - len(rewrites)),
                MASK: base[MASK] * ~(self._rivals[taken].any(0) | forbidden),
                TAKEN: taken.astype(np.float32),
            }
        self._unobserved.clear()

    def _dead_end(self) -> Observations:
        """After a rewrite that failed, a policy can only stop."""
        mask = np.arange(len(self._specs.actions)) == _STOP
        return {
            FEATURES: np.zeros(len(self._specs.ranges), np.float32),
            MASK: mask.astype(np.int64),
        }
