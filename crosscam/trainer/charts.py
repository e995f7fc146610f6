"""Draws training curves and the CMC curve as SVG."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator


def curves_chart(curves: Sequence[dict[str, float]]) -> bytes:
    figure = Figure((10, 4), layout="constrained")
    names = dict.fromkeys(name for row in curves for name in row)
    panels = {"Loss": " loss", "Held-out people, %": " mAP"}
    for axes, (title, ending) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for name in (name for name in names if name.endswith(ending)):
            rows = [row for row in curves if name in row]
            axes.plot([row["epoch"] for row in rows], [row[name] for row in rows], ".-", label=name)
        axes.set(title=title, xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if axes.lines:
            axes.legend()
    return _svg(figure)


def cmc_chart(cmc: np.ndarray) -> bytes:
    figure = Figure((7, 3.5), layout="constrained")
    axes = figure.add_subplot(xlabel="Rank", ylabel="Queries matched, %", xlim=(0.5, len(cmc) + 0.5))
    axes.plot(np.arange(1, len(cmc) + 1), cmc, ".-")
    axes.grid(alpha=0.3)
    return _svg(figure)


def _svg(figure: Figure) -> bytes:
    figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
    return file.getvalue()
