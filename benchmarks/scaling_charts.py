"""The charts of the scaling report."""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from pandas import DataFrame

STAGES = {
    "overhead": "start-up and export",
    "count_seconds": "counting",
    "merge_seconds": "merging",
}
_COLOURS = {
    "sequential": "#0072b2",
    "parallel": "#009e73",
    "distributed": "#e69f00",
    "rounds": "#d55e00",
}
_AXES = {"words": "corpus (millions of words)", "target": "vocabulary (thousands of tokens)"}
_UNITS = {"words": 1e6, "target": 1e3}


def _lines(axes: Any, runs: DataFrame, x: str, y: str, label: str) -> None:
    for mode, own in runs.groupby("mode", sort=False):
        figures = own.groupby(x)[y].agg(["mean", "std"])
        axes.errorbar(
            figures.index / _UNITS[x],
            figures["mean"],
            figures["std"],
            label=mode,
            color=_COLOURS[str(mode)],
            marker="o",
            capsize=3,
        )
    ticks = sorted(runs[x].unique() / _UNITS[x])
    axes.set(xscale="log", xlabel=_AXES[x], ylabel=label, ylim=(0, None))
    axes.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
    axes.minorticks_off()
    axes.grid(alpha=0.3)


def _pair(path: Path, by_text: DataFrame, by_vocabulary: DataFrame, y: str, label: str) -> None:
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    _lines(left, by_text, "words", y, label)
    _lines(right, by_vocabulary, "target", y, label)
    figure.legend(
        *left.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    figure.savefig(path, dpi=110)
    plt.close(figure)


def _stages(path: Path, by_text: DataFrame) -> None:
    modes = by_text.groupby("mode", sort=False)
    figure, panels = plt.subplots(
        1, len(modes), figsize=(9, 3.4), sharey=True, layout="constrained"
    )
    for axes, (mode, own) in zip(panels, modes, strict=True):
        means = (
            own.groupby("words")[list(STAGES)]
            .mean()
            .rename(columns=STAGES, index=lambda words: f"{words / 1e6:.3g}")
        )
        means.plot.bar(
            ax=axes, stacked=True, legend=False, rot=0, color=["#bbbbbb", "#0072b2", "#d55e00"]
        )
        axes.set(title=mode, xlabel="millions of words", ylabel="seconds")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    figure.savefig(path, dpi=110)
    plt.close(figure)


def draw(stem: Path, by_text: DataFrame, by_vocabulary: DataFrame) -> None:
    charts = {
        "time": ("training", "training (s)"),
        "speed-up": ("speed_up", "sequential time / time"),
        "memory": ("peak_mb", "all processes (MB)"),
    }
    for name, (column, label) in charts.items():
        _pair(Path(f"{stem}-{name}.png"), by_text, by_vocabulary, column, label)
    _stages(Path(f"{stem}-stages.png"), by_text)
