"""The Gymnasium environment."""

import copy
import difflib
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

import gymnasium
import numpy as np

from xla_ml.compiler.messages import Plan, Spaces
from xla_ml.compiler.plans import action_of
from xla_ml.env.benchmarks import Benchmark
from xla_ml.env.connection import Connection, connect
from xla_ml.env.datasets import DEFAULT_BENCHMARK, BenchmarkLike, Dataset, resolve
from xla_ml.env.observations import observation_spaces
from xla_ml.env.rewards import REWARDS
from xla_ml.env.states import Command, State
from xla_ml.env.validation import Validation, validate
from xla_ml.errors import CompilerError, CompilerTimeout, XlaMlError

STOP = "stop"

Action = int | np.integer[Any] | str
StepResult = tuple[Any, float, bool, bool, dict[str, Any]]


@dataclass(frozen=True)
class _Point:
    """An episode after one call of `step`."""

    plan: Plan = ()
    # Masked ones count too.
    steps: int = 0
    is_over: bool = False
    # The compiler's answers about it so far.
    seen: dict[str, Any] = field(default_factory=dict)
    # What ended the episode, if the compiler did.
    failure: CompilerError | None = None
    without_site: Plan = ()


class XlaEnv(gymnasium.Env[Any, Any]):
    """Each step is one of hlo-opt-ml's actions, and earns what it takes off a cost.

        env = gymnasium.make("xla_ml:xla-v0", benchmark="module.hlo").unwrapped
        observation, info = env.reset()
        observation, reward, terminated, truncated, info = env.step("cse")
        print(env.commandline())

    A dataset as the `benchmark` gives each episode a random one of its own. `actions` names a
    subset, which the action space then numbers. The compiler is a child process, the `service` at
    host:port, or, if not `isolated`, a part of this process.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        benchmark: BenchmarkLike = DEFAULT_BENCHMARK,
        observation_space: str = "features",
        reward_space: str | None = "size",
        actions: Sequence[str] | None = None,
        max_sequence_length: int | None = None,
        threads: int | None = None,
        timeout_secs: float = 60,
        service: str | None = None,
        token: str | None = None,
        local_service_binary: str | Path | None = None,
        isolated: bool = True,
        render_mode: str | None = None,
    ) -> None:
        if min(n for n in (max_sequence_length, threads, 1) if n is not None) < 1:
            raise XlaMlError("max_sequence_length and threads must be 1 or more")
        self._source = resolve(benchmark)
        self._session: int | None = None
        self._points: list[_Point] = []
        self._began = time.monotonic()
        self.benchmark: Benchmark | None = None
        self._began_on: tuple[Benchmark, int] | None = None
        self.max_sequence_length, self.render_mode = max_sequence_length, render_mode
        compiler = connect(service, token, local_service_binary, isolated, timeout_secs)
        self._connection = Connection(compiler)
        self._is_closed = False
        try:
            described = compiler.spaces()
            self._describe(described, actions)
            self.threads: int = threads or described.cores
            self.set_observation_space(observation_space)
            self.set_reward_space(reward_space)
        except BaseException:
            self.close()
            raise

    def _describe(self, described: Spaces, actions: Sequence[str] | None) -> None:
        self.xla_version: str = described.xla_version
        self.feature_names = list(described.features)
        self.site_feature_names = list(described.site_features)
        self.opcode_names = list(described.opcodes)
        self.action_descriptions = {a.name: a.description for a in described.actions}
        every = list(self.action_descriptions)
        self.action_names = list(dict.fromkeys(every if actions is None else actions))
        if not self.action_names:
            raise XlaMlError("an environment needs at least one action")
        numbers = [every.index(_known(name, every, "action")) for name in self.action_names]
        self.action_space = gymnasium.spaces.Discrete(len(numbers))
        self.observation_spaces = observation_spaces(described, numbers)

    def set_observation_space(self, name: str) -> None:
        self.observation_name = _known(name, self.observation_spaces, "observation")
        self.observation_space = self.observation_spaces[name].space

    def set_reward_space(self, name: str | None) -> None:
        """It holds at once, so `episode_reward` is then the whole episode's in the new space."""
        self.reward_space = REWARDS[_known(name, REWARDS, "reward")] if name else None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """`options={"benchmark": ...}` changes the benchmark, for later episodes too."""
        super().reset(seed=seed)
        if self._is_closed:
            raise XlaMlError("the environment is closed; make another")
        if options and "benchmark" in options:
            self._source = resolve(options["benchmark"])
        source = self._source
        benchmark = source.draw(self.np_random) if isinstance(source, Dataset) else source
        # What is known of the start holds for each episode, and saves lowering it again.
        start = (
            self._points[0]
            if self._points and self._began_on == (benchmark, self.threads)
            else _Point()
        )
        self._began_on = benchmark, self.threads
        self._points, self.benchmark, self._began = [], benchmark, time.monotonic()
        wanted = [name for name in self._wanted(at_start=True) if name not in start.seen]
        start.seen.update(zip(wanted, self._start(wanted), strict=True))
        self._points = [start]
        return self.observe(self.observation_name), self._info()

    def step(self, action: Action) -> StepResult:
        """Takes an action's number or name. A masked one has no effect.

        If the compiler fails or crashes the episode is terminated, and if it takes too long the
        episode is truncated. Either way, info["error"] has the cause.
        """
        return self.multistep([action])

    def multistep(self, actions: Iterable[Action], force: bool = False) -> StepResult:
        """Several actions as one step. `force` takes masked ones too, as a replay does."""
        before = self._now()
        names = [self._name_of(action) for action in actions]
        if before.failure:
            return self._failed(before)
        if before.is_over:
            return self._result(before, had_effect=False)
        if self.max_sequence_length and not force:
            del names[max(self.max_sequence_length - before.steps, 0) :]
        stops = STOP in names
        names = names[: names.index(STOP)] if stops else names
        wanted = self._wanted()
        try:
            self._fetch(before, wanted)
            reply = self._connection.compiler.step(self._live_session(), names, wanted, force)
        except CompilerError as error:
            self._end_session()
            self._points.append(replace(before, is_over=True, failure=error))
            return self._failed(self._now())
        seen = dict(zip(wanted, reply.observations, strict=True))
        plan, steps = before.plan + reply.taken, before.steps + len(names) + stops
        self._points.append(_Point(plan, steps, stops, seen, without_site=reply.without_site))
        return self._result(before, reply.had_effect)

    def observe(self, name: str) -> Any:
        """Any observation of the episode as it stands. It is computed when first asked for."""
        space, now = (
            self.observation_spaces[_known(name, self.observation_spaces, "observation")],
            self._now(),
        )
        self._fetch(now, [name])
        return space.decode(now.seen[name])

    def action_masks(self) -> np.ndarray:
        return self.observe("action_mask")

    def undo(self) -> Any:
        """Takes back the last step, even one that ended the episode. Returns the observation."""
        if len(self._points) < 2:
            raise XlaMlError("there is no step to undo")
        if self._points.pop().plan != self._now().plan:
            self._end_session()
        return self.observe(self.observation_name)

    def fork(self) -> Self:
        """An independent copy, in the same compiler. Close it when done."""
        session = self._connection.compiler.fork(self._live_session())
        other = copy.copy(self)
        other._session, other._points = session, list(self._points)
        other._np_random = copy.deepcopy(self._np_random)
        other.action_space = copy.copy(self.action_space)
        other.action_space._np_random = copy.deepcopy(self.action_space._np_random)
        self._connection.join()
        return other

    @property
    def plan(self) -> Plan:
        """The actions taken, less the masked ones."""
        return self._now().plan

    @property
    def episode_reward(self) -> float | None:
        return self._reward(self._points[0], self._now()) if self.reward_space else None

    @property
    def has_timed_reward(self) -> bool:
        """Then nothing else should run beside it."""
        reward = self.reward_space
        return reward is not None and not self.observation_spaces[reward.cost].is_deterministic

    def commandline(self, stage: str = "rewritten") -> str:
        """The hlo-opt-ml command that prints this module; with the stage "hlo", lowered."""
        plan = self.plan
        assert self.benchmark
        return Command(plan, self.threads).line(self.benchmark.path, stage)

    @property
    def state(self) -> State:
        command = self.commandline()
        assert self.benchmark
        walltime = time.monotonic() - self._began
        return State(self.benchmark.uri, self.episode_reward, walltime, command)

    def apply(self, state: State) -> StepResult:
        """Starts an episode on the state's benchmark and threads, and takes its actions."""
        command = Command.parse(state.commandline)
        source = (
            self.benchmark if self.benchmark and self.benchmark.uri == state.benchmark else None
        )
        source_or_set = source or resolve(state.benchmark)
        if isinstance(source_or_set, Dataset):
            raise XlaMlError(f"{state.benchmark} is a dataset; a state is of one benchmark")
        self.threads = command.threads or self.threads
        self.reset(options={"benchmark": source_or_set})
        return self.multistep(command.actions, force=True)

    def validate(self, state: State | None = None) -> Validation:
        """Replays a state, by default this one, and checks its reward and its program's results."""
        state = state or self.state
        other = copy.copy(self)
        other._session, other._points = None, []
        self._connection.join()
        with other:
            return validate(other, state)

    def render(self) -> Any:
        return self.observe("hlo") if self.render_mode else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> Literal[False]:
        self.close()
        return False

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._end_session()
            self._points = []
            self._connection.leave()

    def _now(self) -> _Point:
        if not self._points:
            raise gymnasium.error.ResetNeeded("there is no episode; call reset() first")
        return self._points[-1]

    def _is_over(self) -> bool:
        return self._now().is_over

    def _name_of(self, action: Action) -> str:
        if isinstance(action, str):
            _known(action_of(action), self.action_descriptions, "action")
            return action
        # The space's own check would take a tenth of a step.
        is_plain = isinstance(action, int | np.integer) and 0 <= action < len(self.action_names)
        if not is_plain and not self.action_space.contains(action):
            raise XlaMlError(f"an action is a name, or a number below {len(self.action_names)}")
        return self.action_names[action]

    def _wanted(self, at_start: bool = False) -> list[str]:
        names = [*self._sources(self.observation_name), *self._sources("action_mask")]
        if reward := self.reward_space:
            names += [reward.cost, *([reward.baseline] if at_start and reward.baseline else [])]
        return list(dict.fromkeys(names))

    def _sources(self, observation: str) -> list[str]:
        """The compiler's observations that one of ours is made of."""
        return [observation]

    def _start(self, observations: Sequence[str]) -> Sequence[Any]:
        assert self.benchmark
        self._end_session()
        self._session, reply = self._connection.start(self.benchmark, self.threads, observations)
        return reply.observations

    def _live_session(self) -> int:
        """After an undo or a failure it is made again, by replay."""
        plan = self._now().plan
        if self._session is None:
            self._start(())
            assert self._session is not None
            try:
                self._connection.compiler.step(self._session, plan, (), True)
            except BaseException:
                self._end_session()
                raise
        assert self._session is not None
        return self._session

    def _end_session(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            self._connection.compiler.end(session)

    def _fetch(self, point: _Point, names: Sequence[str]) -> None:
        if not (missing := [name for name in names if name not in point.seen]):
            return
        compiler = self._connection.compiler
        if point.plan == self._now().plan:
            reply = compiler.step(self._live_session(), (), missing, False)
        else:
            assert self.benchmark
            session, _ = self._connection.start(self.benchmark, self.threads, ())
            try:
                reply = compiler.step(session, point.plan, missing, True)
            finally:
                compiler.end(session)
        point.seen.update(zip(missing, reply.observations, strict=True))

    def _reward(self, before: _Point, after: _Point) -> float:
        reward, start = self.reward_space, self._points[0]
        if reward is None:
            return 0.0
        for point in (before, after):
            self._fetch(point, [reward.cost])
        fall = float(before.seen[reward.cost] - after.seen[reward.cost])
        if reward.baseline is None:
            return fall
        self._fetch(start, [reward.baseline])
        return fall / reward.scale(start.seen[reward.baseline])

    def _info(self) -> dict[str, Any]:
        lost = {"steps_without_site": steps} if (steps := self._now().without_site) else {}
        return {"action_mask": self.observe("action_mask"), **lost}

    def _failed(self, point: _Point) -> StepResult:
        """Asks nothing of the compiler: every point has seen its mask."""
        is_seen = {*self._sources(self.observation_name)} <= point.seen.keys()
        observation = self.observe(self.observation_name) if is_seen else None
        info = {**self._info(), "action_had_no_effect": True, "error": str(point.failure)}
        # The limit on time is ours, and says nothing of what the state is worth.
        is_cut = isinstance(point.failure, CompilerTimeout)
        return observation, 0.0, not is_cut, is_cut, info

    def _result(self, before: _Point, had_effect: bool) -> StepResult:
        now, most = self._now(), self.max_sequence_length
        is_cut = most is not None and now.steps >= most and not self._is_over()
        info = {**self._info(), "action_had_no_effect": not had_effect}
        observation = self.observe(self.observation_name)
        return observation, self._reward(before, now), self._is_over(), is_cut, info


def _known(name: str, names: Collection[str], what: str) -> str:
    if name in names:
        return name
    similar = difflib.get_close_matches(str(name), names)
    hint = f"similar: {', '.join(similar)}; " if similar else ""
    raise XlaMlError(f"unknown {what} {name!r}; {hint}`xla-ml service` lists them all")
