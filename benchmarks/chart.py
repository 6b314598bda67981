"""Draw the README's chart from the results of peers.py and encoding.py in FOLDER."""

import argparse
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd

_GZIP = {
    "gzip": "spark-bpe",
    "gzip gigatoken": "gigatoken",
    "gzip rustbpe": "rustbpe (cl100k)",
    "gzip tokenizers": "tokenizers 0.23.3",
}
_TEXT = {
    "text": "spark-bpe",
    "text in-process": "spark-bpe, no JVM",
    "text gigatoken": "gigatoken",
    "text gigabpe": "gigabpe",
}


def _bars(axes: Any, values: pd.Series, title: str) -> None:
    colours = ["#0072b2" if name.startswith("spark-bpe") else "#bbbbbb" for name in values.index]
    axes.bar_label(axes.barh(values.index, values, color=colours), fmt="{:,.0f}", padding=3)
    axes.set_title(title, loc="left", fontsize=10)
    axes.set(xticks=[], xlim=(0, values.max() * 1.2))
    axes.invert_yaxis()
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    folder = parser.parse_args().folder
    training = pd.read_csv(folder / "training.csv").groupby("case").median(numeric_only=True)
    gzip, text = (training.loc[list(names)].rename(names) for names in (_GZIP, _TEXT))
    batches = pd.read_csv(folder / "encoding.csv").query("case == 'batch'")
    speeds = (batches.bytes / batches.seconds / 1e6).groupby(batches.encoder).median()
    panels = {
        "Training on gzip, seconds (less is better)": gzip.seconds.sort_values(),
        "Training on text, seconds (less is better)": text.seconds.sort_values(),
        "Memory on text, MB (less is better)": text.peak_mb.sort_values(),
        "Encoding, MB/s (more is better)": speeds.sort_values(ascending=False),
    }
    figure, grid = plt.subplots(2, 2, figsize=(9, 4.2), layout="constrained")
    for axes, (title, values) in zip(grid.flat, panels.items(), strict=True):
        _bars(axes, values, title)
    figure.savefig(folder / "peers.png", dpi=110)


if __name__ == "__main__":
    main()
