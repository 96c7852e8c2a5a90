"""Training for sites: each round records what the choices do around the latest policy's own."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import gin
import numpy as np

from xla_ml.compiler.policies import GREEDY, policy_folder, read_policy_spec
from xla_ml.errors import CompilerError, XlaMlError
from xla_ml.measure.case import Case, Module
from xla_ml.measure.scored_jobs import score_all
from xla_ml.measure.site_labelling import Labelling
from xla_ml.measure.site_records import SiteRecord, site_records
from xla_ml.progress import say
from xla_ml.trainer.course import Course, Setting
from xla_ml.trainer.learner import policy_of
from xla_ml.trainer.networks import Actor, Specs, make_specs
from xla_ml.trainer.run import Summary
from xla_ml.trainer.site_simulator import SiteSimulator
from xla_ml.trainer.vocabulary import INDEX, Vocabulary


@gin.configurable
@dataclass(frozen=True)
class Sites:
    # What the policy may choose. None is all of the compiler's own rewrites for the problem.
    actions: Sequence[str] | None = None
    # XLA's settings that it decides on beside those.
    settings: Sequence[str] = ()


@gin.configurable
@dataclass(frozen=True)
class Exploring:
    """How much a round measures."""

    sites_per_module: int = Labelling.sites_per_module
    whole_sites_per_module: int = Labelling.whole_sites_per_module
    # After the first, a round takes one module in this many.
    cases_every: int = 1


class SiteCourse(Course):
    def __init__(self, setting: Setting, initial: Actor | None) -> None:
        self._setting, sources = setting, setting.sources
        if not initial and (sources.traces or sources.vocabulary):
            raise XlaMlError(
                "a policy for sites learns from records; leave out --traces and --vocab_dir"
            )
        self._actions = initial.specs.actions if initial else ("stop", *self._choices())
        self._lowers = setting.objective.lowers
        if not sources.offline:
            self._label(policy_folder(sources.init_policy or self._guide), self._for_guide(initial))
        self._read()

    def new_specs(self) -> Specs:
        folder = self._setting.run.vocabulary
        if not (folder / INDEX).exists():
            names = set.intersection(*({*record.features} for record in self._taught))
            columns = {n: [record.features[n] for record in self._taught] for n in sorted(names)}
            # Nothing would hold down the value of a choice that was never measured.
            measured = {"stop"}.union(*(record.effects for record in self._taught))
            actions = tuple(action for action in self._actions if action in measured)
            Vocabulary(actions, Vocabulary.quantiles(columns, num_buckets=500)).save(folder)
        return make_specs(Vocabulary.load(folder))

    def playground(self, specs: Specs) -> SiteSimulator:
        return SiteSimulator(self._taught, specs, self._setting.objective)

    def measure(self, actor: Actor, step: int, random: np.random.Generator) -> None:
        if step:
            every = Exploring().cases_every
            modules = self._setting.modules[step % every :: every]
            self._label(self._setting.run.policy(step) / GREEDY, modules)
            self._read()

    def validate(self, actor: Actor, policy: Path) -> Summary:
        setting, scorer = self._setting, self._setting.scorer
        if setting.sources.offline:
            simulator = SiteSimulator(self._judged, actor.specs, setting.objective)
            return simulator.estimate(policy_of(actor))
        cases = self._cases(setting.held_out or setting.modules)
        found = scorer.farm.map_here(
            lambda worker, case: worker.ask_policy(
                case.subject,
                str(policy),
                case.module.pinned,
                case.module.forbidden,
                setting.objective.guard,
            ),
            cases,
        )
        plans = {
            c: p for c, p in zip(cases, found, strict=True) if not isinstance(p, CompilerError)
        }
        scores = score_all(scorer, plans, "Validating")
        for case, score in scores.items():
            if score.is_wrong:
                raise XlaMlError(
                    f"the plan {','.join(plans[case])} changed the result of {case.name} "
                    f'({score.failure}); "forbid" one of its actions there, in the manifest'
                )
        if not scores:
            raise XlaMlError("the policy could be run on none of the modules that validate it")
        reward = statistics.fmean(map(setting.objective.gain, scores.values()))
        return Summary.of(reward, [*scores.values()])

    @property
    def _guide(self) -> str:
        """The shipped policy that decides around the first measurements, before there is one."""
        return "memory" if self._lowers else "runtime"

    def _for_guide(self, initial: Actor | None) -> list[Module]:
        """The modules, on which it may take no action that the new policy lacks."""
        known = read_policy_spec(self._guide)["actions"]
        others = [] if initial else [action for action in known if action not in self._actions]
        return [replace(m, forbidden=(*m.forbidden, *others)) for m in self._setting.modules]

    def _choices(self) -> Sequence[str]:
        worker, sites = self._setting.scorer.worker, Sites()
        barred = worker.info.kernel_actions if self._setting.schedule.problem == "sites" else ()
        rewrites = sites.actions or [a for a in worker.info.site_actions if a not in barred]
        actions = [*dict.fromkeys([*rewrites, *sites.settings])]
        worker.check_actions(actions)
        if misplaced := {*actions} & {*barred}:
            raise XlaMlError(f"{min(misplaced)} needs Schedule.problem = 'sites+order'")
        return actions

    def _cases(self, modules: Sequence[Module]) -> list[Case]:
        return [Case(module, self._setting.scorer.machine.threads) for module in modules]

    def _label(self, policy: Path, modules: Sequence[Module]) -> None:
        exploring = Exploring()
        labelling = Labelling(
            str(policy),
            self._guide,
            exploring.sites_per_module,
            exploring.whole_sites_per_module,
            self._actions[1:],
        )
        if labelled := labelling.run(self._setting.scorer, self._cases(modules)):
            say(f"Labelled {labelled} choices")

    def _read(self) -> None:
        """A record has its module's split, unless the corpus has that family in another."""
        setting, taught, judged = self._setting, [], []
        splits = {**setting.other_splits, **{module.family: "train" for module in setting.modules}}
        self.threads = 1
        for target, record in site_records(setting.scorer.store):
            split = splits.get(record.family, record.split)
            lacks_bytes = self._lowers and not record.is_lowered
            if lacks_bytes or not record.effects.keys() & {*self._actions}:
                continue
            if split == "train":
                taught.append(record)
                self.threads = max(self.threads, target.threads)
            elif split == "validation":
                judged.append(record)
        if not taught:
            raise XlaMlError(
                "no choice at a site was measured, so there is nothing to learn; train on more "
                "modules, or leave out --offline"
            )
        self._taught: list[SiteRecord] = taught
        self._judged = judged or taught
