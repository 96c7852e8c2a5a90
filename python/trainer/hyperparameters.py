"""Bayesian search over gin's parameters, with Optuna's TPE. Its study is an SQLite file."""

import hashlib
import sqlite3
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gin
import optuna
import sqlalchemy.exc
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from xla_ml.errors import XlaMlError
from xla_ml.files import check_version, write_bytes
from xla_ml.measure.store import remedy_for
from xla_ml.progress import say

STUDY_VERSION = 1
BEST = "best.gin"


@gin.configurable
@dataclass(frozen=True)
class Hyperparameters:
    # By gin's name: (low, high), (low, high, 'log'), or a list of choices.
    space: Mapping[str, Any] = field(default_factory=dict)
    # Trials that are drawn at random, before the search uses what it has seen.
    random_trials: int = 5
    seed: int = 0


def search(root: Path, trials: int, evaluate: Callable[[Path], float]) -> optuna.trial.FrozenTrial:
    """Goes on until `trials` are done, and keeps the best one's whole config in `root`.

    `evaluate` works under the trial's gin config, in a folder of its own, and returns what is to be
    made largest. A trial that was interrupted is taken up again in the same folder.
    """
    settings, base = Hyperparameters(), gin.config_str()
    space = _distributions(settings.space)
    study = _open(root, base, settings)
    for cut in study.get_trials(states=[TrialState.RUNNING]):
        study.tell(cut.number, state=TrialState.FAIL)
        study.enqueue_trial(cut.params)
    try:
        while len(study.get_trials(states=[TrialState.COMPLETE, TrialState.PRUNED])) < trials:
            trial = study.ask(space)
            lines = _bindings(trial.params, settings.space)
            _configure(base, lines)
            trial.set_user_attr("config", gin.config_str())
            folder = root / "trials" / hashlib.sha256(repr(lines).encode()).hexdigest()[:12]
            trial.set_user_attr("folder", folder.name)
            try:
                value = evaluate(folder)
            except XlaMlError as error:
                # With no success yet, the fault is more likely in the corpus or the config.
                if not study.get_trials(states=[TrialState.COMPLETE]):
                    study.tell(trial, state=TrialState.FAIL)
                    raise
                say(f"Trial {trial.number} failed: {error}")
                study.tell(trial, state=TrialState.PRUNED)
                continue
            study.tell(trial, value)
            say(f"Trial {trial.number}: {value:.3f}, with {'; '.join(lines)}")
            write_bytes(root / BEST, study.best_trial.user_attrs["config"].encode())
    finally:
        _configure(base, [])
    write_bytes(root / BEST, study.best_trial.user_attrs["config"].encode())
    return study.best_trial


def _open(root: Path, config: str, settings: Hyperparameters) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    root.mkdir(parents=True, exist_ok=True)
    path = root.resolve() / "study.sqlite"
    try:
        storage = optuna.storages.RDBStorage(
            "sqlite://", engine_kwargs={"creator": lambda: sqlite3.connect(path)}
        )
        study = optuna.create_study(
            storage=storage, study_name="xla-ml", direction="maximize", load_if_exists=True
        )
    except sqlalchemy.exc.DatabaseError as error:
        raise XlaMlError(f"cannot use {path}: {error.orig}; {remedy_for(error.orig)}") from None
    if not study.get_trials(states=[TrialState.COMPLETE]):
        study.set_user_attr("version", STUDY_VERSION)
        study.set_user_attr("config", config)
    check_version(path, study.user_attrs.get("version"), STUDY_VERSION)
    if study.user_attrs["config"] != config:
        raise XlaMlError(f"{root} holds a search with another config; name a new --root_dir")
    # With the same seed, a search that resumes would draw its first trials again.
    study.sampler = optuna.samplers.TPESampler(
        n_startup_trials=settings.random_trials, seed=settings.seed + len(study.trials)
    )
    return study


def _distributions(space: Mapping[str, Any]) -> dict[str, BaseDistribution]:
    if not space or not isinstance(space, Mapping):
        raise XlaMlError(
            "there is nothing to search; bind, for example, "
            "Hyperparameters.space = {'Fitting.feature_noise': (0.2, 1.0)}"
        )
    distributions: dict[str, BaseDistribution] = {}
    for name, values in space.items():
        try:
            if isinstance(values, list):
                # By number, since Optuna stores only plain values.
                distributions[name] = CategoricalDistribution(range(len(values)))
                continue
            low, high, *scale = values
            if scale not in ([], ["log"]):
                raise ValueError(f"{scale[0]!r} is not 'log'")
            kind = IntDistribution if {type(low), type(high)} == {int} else FloatDistribution
            distributions[name] = kind(low, high, log=bool(scale))
        except (TypeError, ValueError) as error:
            raise XlaMlError(
                f"Hyperparameters.space: {name} needs (low, high), (low, high, 'log') or a list "
                f"of choices ({error})"
            ) from None
    return distributions


def _bindings(drawn: Mapping[str, Any], space: Mapping[str, Any]) -> list[str]:
    return [
        f"{name} = {values[drawn[name]] if isinstance(values, list) else drawn[name]!r}"
        # Gin sorts a dictionary when it prints one, and a trial's folder is named after these.
        for name, values in sorted(space.items())
    ]


def _configure(base: str, lines: list[str]) -> None:
    gin.clear_config()
    try:
        gin.parse_config([base, *lines])
    except (ValueError, SyntaxError) as error:
        raise XlaMlError(f"Hyperparameters.space: {error}") from None
