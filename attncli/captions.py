"""What captioning gives: words, scores and attention maps, which can draw themselves."""

import io
import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from attncli.base.errors import UserError
from attncli.data.pictures import Picture
from attncli.data.text import detokenize

_SHOWN = 24  # captions of a list that a notebook draws


@dataclass
class Caption:
    """A picture's caption of T words. In Jupyter it shows as a figure."""

    image: Picture
    words: list[str]
    score: float  # log-probability / (T + 1) ** length_penalty
    alternatives: list[tuple[str, float]] = field(default_factory=list)  # the next best, with their scores
    probabilities: np.ndarray = field(default_factory=lambda: np.empty(0), repr=False)  # [T]
    attention: np.ndarray = field(default_factory=lambda: np.empty(0), repr=False)  # [T,layers,heads,h,w]
    cell_offset: float = field(default=0.5, repr=False)

    @property
    def text(self) -> str:
        return detokenize(self.words)

    def maps(self, layer: int | None = None, head: int | None = None) -> np.ndarray:
        """[T,h,w] for a layer and a head, counted from 1. By default: the last layer, and its heads' mean."""
        for name, number, count in zip(
            ("layer", "head"), (layer, head), self.attention.shape[1:3], strict=True
        ):
            if number is not None and not 1 <= number <= count:
                raise UserError(
                    f"This model has {count} attention {name}(s), so there is no {name} {number}."
                )
        heads = self.attention[:, (layer or 0) - 1]
        return heads[:, head - 1] if head else heads.mean(1)

    def figure(self, layer: int | None = None, head: int | None = None) -> Image.Image:
        """The picture, and one panel for each word."""
        from attncli.render.figure import figure

        return figure(self, self.maps(layer, head))

    def save(self, out: str | os.PathLike, layer: int | None = None, head: int | None = None) -> None:
        """Write a .png, .gif, .html or .npz file, as `attn visualize` does."""
        from attncli.render.export import save

        save([self], Path(out), layer, head)

    def __str__(self) -> str:
        return self.text

    def _repr_png_(self) -> bytes:
        self.figure().save(content := io.BytesIO(), "PNG")
        return content.getvalue()


class Captions(list[Caption]):
    def _repr_html_(self) -> str:
        from attncli.render import page

        more = f"<p>and {len(self) - _SHOWN:,} more</p>" * (len(self) > _SHOWN)
        return (
            f"<style>{page.STYLE}</style>{page.gallery(page.card(c, side=300) for c in self[:_SHOWN])}{more}"
        )
