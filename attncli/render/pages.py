"""Self-contained HTML in which hovering over or tabbing to a word shows its heat map. It has no script."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import jinja2
from markupsafe import Markup
from PIL import Image

from attncli.base.files import SIGNATURE
from attncli.base.terminal import printable
from attncli.render.heat import coloured, heat
from attncli.render.scene import Scene
from attncli.render.tables import Table


class Sample(NamedTuple):
    """One picture of a report, as each model sees it."""

    id: str
    truth: str
    rows: Sequence[Mapping[str, Scene]]  # one for each kind of map


def gallery(scenes: Iterable[Scene]) -> str:
    return _templates.get_template("gallery.html").render(scenes=scenes)


def notebook(scenes: Iterable[Scene], more: int) -> str:
    return _templates.get_template("notebook.html").render(scenes=scenes, more=more)


def report(
    table: Table, note: str, failures: Mapping[str, str], curves: Image.Image, samples: Sequence[Sample]
) -> str:
    template = _templates.get_template("report.html")
    return template.render(table=table, note=note, failures=failures, curves=curves, samples=samples)


def _heat_maps(scene: Scene, photo: Image.Image) -> list[Image.Image]:
    size = max(1, photo.width // 3), max(1, photo.height // 3)  # the browser enlarges them
    return [coloured(heat(weights, size, scene.cell_offset)) for weights in scene.maps]


def _data_url(image: Image.Image, form: str) -> Markup:
    image.save(content := io.BytesIO(), form, quality=85)
    return Markup(f"data:image/{form.lower()};base64,{base64.b64encode(content.getvalue()).decode()}")


def _as_text(value: object) -> object:
    """Jinja escapes markup, and this spells out control characters."""
    return value if isinstance(value, Markup) else printable(value)


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("attncli.render"),
    autoescape=True,
    finalize=_as_text,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["data_url"] = _data_url
_templates.globals |= {"heat_maps": _heat_maps, "signature": SIGNATURE}
