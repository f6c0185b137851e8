"""Several runs' learning curves as one picture."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from attncli.base.terminal import printable

_CHARTS = {"loss": "Training loss", "cider": "Validation CIDEr-D"}


def learning_curves(histories: Mapping[str, Sequence[Sequence[dict[str, Any]]]]) -> Image.Image:
    """For each name, the history of each of its seeds, which share a colour."""
    figure = Figure((12, 3.8), layout="constrained")
    for axes, (measure, title) in zip(figure.subplots(1, 2), _CHARTS.items(), strict=True):
        axes.set(xlabel="Epoch", title=title)
        axes.locator_params(axis="x", integer=True)
        axes.grid(alpha=0.3)
        for index, seeds in enumerate(histories.values()):
            for history in seeds:
                points = {r["epoch"]: r[measure] for r in history if r.get(measure) is not None}
                axes.plot(list(points), list(points.values()), ".-", color=f"C{index}")
    names = [printable(name).replace("$", r"\$") for name in histories]
    lines = [Line2D([], [], marker=".", color=f"C{index}") for index in range(len(names))]
    figure.legend(lines, names, loc="outside right upper", frameon=False)
    figure.savefig(content := io.BytesIO(), format="png")
    return Image.open(content)
