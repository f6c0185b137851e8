"""Several runs' learning curves as one picture."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from PIL import Image

from attncli.base.terminal import printable

_CHARTS = {"loss": "Training loss", "cider": "Validation CIDEr-D"}


def learning_curves(histories: Mapping[str, Sequence[dict[str, Any]]]) -> Image.Image:
    figure = Figure((12, 3.8), layout="constrained")
    for axes, (measure, title) in zip(figure.subplots(1, 2), _CHARTS.items(), strict=True):
        axes.set(xlabel="Epoch", title=title)
        axes.locator_params(axis="x", integer=True)
        axes.grid(alpha=0.3)
        for history in histories.values():
            records = [record for record in history if record.get(measure) is not None]
            axes.plot([record["epoch"] for record in records], [record[measure] for record in records], ".-")
    names = [printable(name).replace("$", r"\$") for name in histories]
    figure.legend(figure.axes[0].lines, names, loc="outside right upper", frameon=False)
    figure.savefig(content := io.BytesIO(), format="png")
    return Image.open(content)
