"""Times the choices at sites, each beside leaving its site to XLA, unless the store has that."""

import dataclasses
import json
from collections.abc import Iterator, Sequence

from xla_ml.compiler.codec import decode, encode
from xla_ml.compiler.messages import Measurement, Subject, Timer
from xla_ml.compiler.trials import Rewritten, Trial, between
from xla_ml.compiler.worker import Timed, Worker
from xla_ml.errors import CompilerError
from xla_ml.measure.scorer import Scorer, cpu_model
from xla_ml.measure.site_records import rounded
from xla_ml.measure.store import Record, Target
from xla_ml.measure.survey import STOP, Site, Survey

# Enough to keep all cores compiling.
_PROGRAMS_IN_BATCH = 24

_TIMER = Timer(budget_secs=0.035, min_rounds=3, hopeless_speedup=0)

# By action.
Choices = dict[str, Measurement]


def time_sites(
    scorer: Scorer, sites: Sequence[tuple[Survey, Site]]
) -> list[tuple[Target, Choices]]:
    """Each site's choices that could be timed, with the machine that timed them.

    A record's key is the two programs, so it serves every module that has such a site.
    """
    options = scorer.worker.compile_options()
    built = scorer.farm.map_here(lambda worker, s: s[0].programs(worker, s[1], options), sites)
    programs = [{} if isinstance(found, CompilerError) else found for found in built]
    pairs = [
        {
            action: _Pair(survey, survey.subject_of(site), own[STOP], own[action])
            for action in own.keys() - {STOP}
        }
        for (survey, site), own in zip(sites, programs, strict=True)
    ]
    missing: dict[Subject, dict[tuple[str, str], _Pair]] = {}
    for pair in (pair for own in pairs for _, pair in sorted(own.items())):
        is_planned = any(pair.key in planned for planned in missing.values())
        if not is_planned and not pair.find(scorer):
            missing.setdefault(pair.subject, {})[pair.key] = pair
    _time(scorer, [[*own.values()] for own in missing.values()])
    results = []
    for own in pairs:
        found = {action: known for action, pair in own.items() if (known := pair.find(scorer))}
        target = next((target for target, _ in found.values()), scorer.machine)
        timed = {a: decode(Measurement, r) for a, (_, r) in found.items() if "error" not in r}
        results.append((target, dict(sorted(timed.items()))))
    return results


@dataclasses.dataclass(frozen=True)
class _Pair:
    survey: Survey
    subject: Subject
    left: Rewritten
    taken: Rewritten

    @property
    def key(self) -> tuple[str, str]:
        digest = self.survey.case.module.arguments_digest if self.subject.arguments else ""
        return self.left.program + digest, self.taken.program

    def find(self, scorer: Scorer) -> tuple[Target, Record] | None:
        for target in scorer.targets(self.survey.case):
            if record := scorer.store.get("programs", target, *self.key):
                return target, record
        return None


def _time(scorer: Scorer, groups: list[list[_Pair]]) -> None:
    """Each group has one subject."""
    batches = [*_batches(groups)]
    trials = [[*map(_trial_of, batch)] for batch in batches]
    if scorer.farm.is_spread:
        results = scorer.farm.run(_time_batch, trials, scorer.make_worker, scorer.timeout_secs)
    else:
        results = enumerate(_time_batch(scorer.worker, batch) for batch in trials)
    for number, result in results:
        if isinstance(result, CompilerError):
            continue
        cpu, timed = result
        for group, trial, own in zip(batches[number], trials[number], timed, strict=True):
            target = dataclasses.replace(scorer.keys(group[0].survey.case)[0], cpu=cpu)
            scorer.learn_cpus([target])
            for pair in group:
                scorer.store.put("programs", target, *pair.key, _record(pair, trial, own))


def _batches(groups: list[list[_Pair]]) -> Iterator[list[list[_Pair]]]:
    """A whole program goes alone, since it may take as long as all the cuts of a batch."""
    batch: list[list[_Pair]] = []
    for group in groups:
        if group[0].subject == group[0].survey.case.subject:
            yield [group]
            continue
        batch.append(group)
        if sum(len(own) + 1 for own in batch) >= _PROGRAMS_IN_BATCH:
            yield batch
            batch = []
    if batch:
        yield batch


def _trial_of(group: list[_Pair]) -> Trial:
    programs = {side.program: side for pair in group for side in (pair.left, pair.taken)}
    return Trial(group[0].subject, tuple(programs.values()))


def _time_batch(worker: Worker, trials: list[Trial]) -> tuple[str, list[Timed]]:
    return cpu_model(), worker.time_trials(trials, _TIMER)


def _record(pair: _Pair, trial: Trial, timed: Timed) -> Record:
    if isinstance(timed, CompilerError):
        return {"error": str(timed)}
    by_program = dict(zip((side.program for side in trial.programs), timed, strict=True))
    return _rounded(between(by_program[pair.left.program], by_program[pair.taken.program]))


def _rounded(measurement: Measurement) -> Record:
    return json.loads(encode(measurement), parse_float=lambda text: rounded(float(text)))
