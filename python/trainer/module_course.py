"""Training for whole modules: a search finds good plans, and a simulator plays against them."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from xla_ml.compiler.messages import Plan
from xla_ml.errors import XlaMlError
from xla_ml.measure.case import Case, Module
from xla_ml.progress import say
from xla_ml.trainer.collection import trace_plans
from xla_ml.trainer.course import Course, Setting
from xla_ml.trainer.measuring import Measuring
from xla_ml.trainer.networks import Actor, Specs, make_specs
from xla_ml.trainer.predicting import PredictedRewards, Predicting
from xla_ml.trainer.run import Summary
from xla_ml.trainer.simulator import Simulator
from xla_ml.trainer.teaching import Teacher
from xla_ml.trainer.traces import read_traces, write_traces
from xla_ml.trainer.validation import describe, summarize, validate
from xla_ml.trainer.vocabulary import INDEX, Vocabulary


class ModuleCourse(Course):
    def __init__(self, setting: Setting, initial: Actor | None) -> None:
        self._setting, scorer = setting, setting.scorer
        self.threads = scorer.machine.threads
        if cost_model := Predicting().cost_model:
            # Later, a file that cannot be read would only make every plan fail.
            scorer.worker.predict(setting.modules[0].path, (), cost_model)
        self._teacher = Teacher()
        if initial:
            self._teacher = dataclasses.replace(self._teacher, actions=initial.specs.actions[1:])
        asked = scorer, setting.objective
        self._known = self._teacher.search(self._cases(setting.modules), *asked)
        self._judged = self._known
        if setting.held_out:
            self._judged = self._teacher.search(self._cases(setting.held_out), *asked)
        self._simulator: Simulator | None = None

    def new_specs(self) -> Specs:
        run, sources = self._setting.run, self._setting.sources
        if not (run.vocabulary / INDEX).exists():
            if sources.vocabulary:
                Vocabulary.load(sources.vocabulary).save(run.vocabulary)
            else:
                Vocabulary.of(read_traces(self._traces())).save(run.vocabulary)
        specs = make_specs(Vocabulary.load(run.vocabulary))
        if len(specs.actions) < 2:
            raise XlaMlError(
                "no plan in the traces beats stock XLA, so there is nothing to learn; train on "
                "more modules, or search longer, in a new --root_dir"
            )
        self._setting.scorer.worker.check_actions(specs.actions[1:])
        return specs

    def playground(self, specs: Specs) -> Simulator:
        scorer, cases, predicted = self._setting.scorer, [*self._known], None
        if self._simulator is None:
            if Predicting().cost_model is not None:
                predicted = PredictedRewards(cases, scorer.farm, self._setting.objective)
            self._simulator = Simulator(
                cases,
                [*self._known.values()],
                specs,
                scorer.farm,
                scorer.worker.info,
                predicted,
                lambda: read_traces(self._traces()),
            )
        for case, known_plans in zip(cases, self._simulator.all_known, strict=True):
            if wrong := known_plans.wrong_actions() & {*specs.actions} - {*case.module.forbidden}:
                raise XlaMlError(
                    f"the action {min(wrong)} changed the result of {case.name}, and the policy "
                    'has it; "forbid" it for that module in the manifest, or train a policy '
                    "without it in a new --root_dir, from the same --store"
                )
        return self._simulator

    def measure(self, actor: Actor, step: int, random: np.random.Generator) -> None:
        simulator = self.playground(actor.specs)
        Measuring().run(actor, simulator, self._setting.scorer, self._setting.objective, random)

    def validate(self, actor: Actor, policy: Path) -> Summary:
        scorer = self._setting.scorer
        return validate(policy, self._judged, scorer.farm, scorer)

    def best_single_plan(self) -> Plan | None:
        return self._simulator.best_single_plan() if self._simulator else None

    def _cases(self, modules: Sequence[Module]) -> list[Case]:
        schedule = self._setting.schedule
        can_vary = schedule.one_thread_every and self.threads > 1 and schedule.runtime == "xla"
        alone = modules[:: schedule.one_thread_every] if can_vary else []
        return [*(Case(module, self.threads) for module in modules), *(Case(m, 1) for m in alone)]

    def _traces(self) -> Path:
        """Of the teacher's plans."""
        path, known = self._setting.sources.traces or self._setting.run.traces, self._known
        if not path.exists() and not self._setting.sources.traces:
            plans = self._teacher.plans(known)
            say(f"Search, on {len(plans)} training cases: {describe(summarize(plans, known))}")
            traces = trace_plans(self._setting.scorer.farm, plans).items()
            write_traces(path, (t.with_reward(known[c].reward(plans[c])) for c, t in traces))
        return path
