"""A comparison as one HTML page: the table, learning curves, and each model on the same pictures."""

import io
from collections.abc import Mapping
from typing import TYPE_CHECKING

from matplotlib.figure import Figure
from PIL import Image

from attncli.base.terminal import printable
from attncli.data.text import detokenize
from attncli.render.page import HINT, card, data_url, gallery, page, text

if TYPE_CHECKING:
    from attncli.comparison import Comparison


def report(comparison: "Comparison", failures: Mapping[str, str]) -> str:
    header, *rows = comparison.table()
    parts = ["<table>", "<tr>", *(f"<th>{text(cell)}</th>" for cell in header), "</tr>"]
    parts += ["<tr>" + "".join(f"<td>{text(cell)}</td>" for cell in row) + "</tr>" for row in rows]
    parts += ["</table>", f"<p>{text(comparison.note)}</p>"]
    parts += [f"<p>{text(name)} failed: {text(reason)}</p>" for name, reason in failures.items()]
    parts += ["<h2>Learning curves</h2>", f'<img alt="Learning curves" src="{_curves(comparison)}">']
    parts += ["<h2>The same pictures</h2>", HINT]
    for index, item in enumerate(comparison.samples):
        parts.append(
            f"<h3>{text(item.id)}</h3><p>True caption: <bdi>{text(detokenize(item.captions[0]))}</bdi></p>"
        )
        parts.append(gallery(card(entry.captions[index], entry.name, 260) for entry in comparison.entries))
    return page("Comparison", "\n".join(parts))


def _curves(comparison: "Comparison") -> str:
    figure = Figure((12, 3.8), layout="constrained")
    for measure, label in ("loss", "Training loss"), ("cider", "Validation CIDEr-D"):
        axes = figure.add_subplot(1, 2, len(figure.axes) + 1, xlabel="Epoch", title=label)
        axes.locator_params(axis="x", integer=True)
        axes.grid(alpha=0.3)
        for entry in comparison.entries:
            records = [record for record in entry.history if measure in record]
            axes.plot([r["epoch"] for r in records], [r[measure] for r in records], ".-")
    names = [printable(entry.name).replace("$", r"\$") for entry in comparison.entries]
    figure.legend(figure.axes[0].lines, names, loc="outside right upper", frameon=False)
    figure.savefig(content := io.BytesIO(), format="png")
    return data_url(Image.open(content), "PNG")
