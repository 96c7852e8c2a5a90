"""The search itself, over a function that takes no time."""

import gin
import pytest

from xla_ml.errors import XlaMlError
from xla_ml.trainer.bandit import Fitting
from xla_ml.trainer.hyperparameters import search

SPACE = (
    "Hyperparameters.space = {'Fitting.margin': (0.0, 1.0), 'Fitting.caution': [None, {'a': 1}]}"
)


@pytest.fixture(autouse=True)
def config():
    gin.parse_config([SPACE, "Fitting.members = 9"])
    yield
    gin.clear_config()


def closeness(_):
    return bool(Fitting().caution) - abs(Fitting().margin - 0.3)


def test_the_best_config_is_written_whole(tmp_path):
    best = search(tmp_path / "a ?é%20", 25, closeness)
    gin.clear_config()
    gin.parse_config_file(str(tmp_path / "a ?é%20/best.gin"))
    assert Fitting().members == 9
    assert closeness(None) == best.value > 0.9


def test_an_interrupted_trial_is_taken_up_again(tmp_path):
    seen = []

    def evaluate(folder):
        seen.append((folder, Fitting().margin))
        if len(seen) == 2:
            raise KeyboardInterrupt
        return closeness(folder)

    with pytest.raises(KeyboardInterrupt):
        search(tmp_path, 3, evaluate)
    search(tmp_path, 3, evaluate)
    assert seen[1] == seen[2]
    assert (len(seen), len(set(seen))) == (4, 3)
    gin.parse_config("Fitting.members = 2")
    with pytest.raises(XlaMlError, match="another config"):
        search(tmp_path, 4, evaluate)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("{}", "nothing to search"),
        ("{'Fitting.colour': (1, 2)}", "colour"),
        ("{'Fitting.steps': (9, 2)}", "needs .low, high"),
        ("{'Fitting.steps': 3}", "needs .low, high"),
    ],
)
def test_a_bad_space_is_named(tmp_path, space, message):
    gin.parse_config(f"Hyperparameters.space = {space}")
    with pytest.raises(XlaMlError, match=message):
        search(tmp_path, 1, closeness)


def test_a_damaged_study_is_named(save, tmp_path):
    save("not a database" * 20, "study.sqlite")
    with pytest.raises(XlaMlError, match="it is damaged"):
        search(tmp_path, 1, closeness)
