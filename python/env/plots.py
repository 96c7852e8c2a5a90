"""Plots of episodes."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from xla_ml.files import write_bytes


def plot_learning_curve(rewards: Sequence[float], reward_space: str, path: Path) -> None:
    figure = Figure((7, 4), layout="constrained")
    axes, window = figure.subplots(), max(len(rewards) // 10, 1)
    axes.plot(rewards, ".", alpha=0.4, label="each episode")
    means = np.convolve(rewards, np.ones(window) / window, "valid")
    axes.plot(np.arange(len(means)) + window - 1, means, label=f"mean of the last {window}")
    axes.set(xlabel="episode", ylabel=f"reward ({reward_space})")
    axes.legend()
    write_bytes(path, _rendered(figure, path.suffix[1:].lower()))


def costs_by_step(costs: Mapping[str, Sequence[float]]) -> dict[str, bytes]:
    """An SVG for each cost."""
    plots = {}
    for name, values in costs.items():
        figure = Figure((4, 2.6), layout="constrained")
        axes = figure.subplots()
        axes.plot(values, "o-")
        axes.set(xlabel="step", title=name, ylim=(0, 1.1 * max(values) or 1))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        plots[name] = _rendered(figure, "svg")
    return plots


def _rendered(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind)
    return file.getvalue()
