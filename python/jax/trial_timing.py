"""Times the programs of trials in jaxlib's XLA. All cores compile, and then one at a time runs."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from xla_ml.compiler.arguments import read_folder
from xla_ml.compiler.messages import Measurement, Timer
from xla_ml.cores import available_cores
from xla_ml.jax.bench import Inputs, Program
from xla_ml.measure.jax_worker import TimedTrial, TrialFiles


def time_trials(trials: Sequence[TrialFiles], timer: Timer) -> tuple[TimedTrial, ...]:
    # The sites of one small loop share the program that leaves them all.
    distinct = {name: files for trial in trials for name, *files in trial.programs}
    with ThreadPoolExecutor(available_cores()) as threads:
        builds = {
            name: threads.submit(Program.of, *(path.read_bytes() for path in files))
            for name, files in distinct.items()
        }
    timed = []
    for trial in trials:
        try:
            programs = [builds[name].result() for name, _, _ in trial.programs]
            timed.append(TimedTrial(_time(trial, programs, timer)))
        # jaxlib's converters raise errors of several private types.
        except Exception as error:
            timed.append(TimedTrial((), f"{type(error).__name__}: {error}"[:300]))
    return tuple(timed)


def _time(trial: TrialFiles, programs: list[Program], timer: Timer) -> tuple[Measurement, ...]:
    given = read_folder(trial.arguments) if trial.arguments else {}
    inputs = Inputs(trial.programs[0][1].read_bytes(), programs[0], given)
    return tuple(inputs.time_in_turns(programs, timer))
