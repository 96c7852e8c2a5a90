"""SHAP's own plots of a policy's values."""

from collections.abc import Callable, Sequence
from pathlib import Path

import matplotlib
import numpy as np
import shap

from xla_ml.files import replacing
from xla_ml.trainer.importance import Explanation

_MOST_FEATURES = 20


def plot_corpus(explanations: Sequence[Explanation], names: Sequence[str], path: Path) -> None:
    values = shap.Explanation(np.array([e.values for e in explanations]), feature_names=list(names))
    title = f"Over {len(explanations)} decisions"
    _draw(lambda: shap.plots.bar(values, _MOST_FEATURES, show=False), title, path)


def plot_decision(found: Explanation, names: Sequence[str], path: Path) -> None:
    features = found.decision.features.astype(float)
    values = shap.Explanation(found.values, found.baseline, features, feature_names=list(names))
    title = f"Why {found.chosen}, and not {found.runner_up}"
    _draw(lambda: shap.plots.waterfall(values, _MOST_FEATURES, show=False), title, path)


def _draw(plot: Callable[[], object], title: str, path: Path) -> None:
    matplotlib.use("agg")
    from matplotlib import pyplot

    plot()
    figure = pyplot.gcf()
    figure.suptitle(title, parse_math=False)
    with replacing(path) as draft:
        figure.savefig(draft, format="png", bbox_inches="tight")
    pyplot.close(figure)
