"""What captioning gives: words, scores and maps, which can draw themselves."""

import io
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from attncli.app.visualize import check_out, save_scenes
from attncli.base.errors import UserError
from attncli.data.pictures import Picture, backdrop
from attncli.model.boxes import placed
from attncli.render.scene import LARGEST_SIDE, Scene
from attncli.text.sentence import Sentence

if TYPE_CHECKING:
    from attncli.model.evidence import Evidence

_NO_MAPS = "This caption was made without maps, as an exported model's are."
_SHOWN = 24  # captions of a list that a notebook draws
_SUPPORTS, _BRIGHTNESSES = (0.15, 0.55), (0.1, 1)  # a word's map brightens between these


@dataclass
class Caption:
    """A picture's caption of T words. In Jupyter it shows as a figure."""

    image: Picture
    sentence: Sentence = field(repr=False)
    score: float  # log-probability / (tokens + 1) ** length_penalty
    alternatives: list[tuple[str, float]] = field(default_factory=list)  # the next best, with their scores
    probabilities: np.ndarray = field(default_factory=lambda: np.empty(0), repr=False)  # [T]
    attention: np.ndarray = field(default_factory=lambda: np.empty(0), repr=False)  # [T,layers,heads,h,w]
    cell_offset: float = field(default=0.5, repr=False)
    boxes: np.ndarray | None = field(default=None, repr=False)  # [h·w,4], if the cells are regions
    confidence: float | None = None  # from 0 to 1; a model of format 1, or an unfinished run, has none
    find_evidence: Callable[[], "Evidence"] | None = field(default=None, repr=False)
    error: str | None = None  # why the picture could not be read; it then has no words
    text: str = field(init=False)
    words: list[str] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.text, self.words = self.sentence.text, self.sentence.words

    @classmethod
    def failed(cls, image: Picture, error: Exception) -> "Caption":
        return cls(image, Sentence("", []), math.nan, error=str(error))

    @property
    def support(self) -> np.ndarray:
        """[T] from 0 to 1: how much each word owes to the picture. Low for "a", and for what is not there."""
        return self._evidence.support

    def maps(self, layer: int | None = None, head: int | None = None, raw: bool = False) -> np.ndarray:
        """Where the evidence for each word is: [T,4h,4w]. A map sums to less than 1 if `support` is low.

        With `raw`, or a layer or a head counted from 1, the attention's weights instead: [T,h,w]. They are
        by default the last layer's, and its heads' mean.
        """
        if not self.find_evidence:
            raise UserError(self.error or _NO_MAPS)
        if raw or layer is not None or head is not None:
            return placed(self._weights(layer, head), self.boxes)
        brightness = np.interp(self.support, _SUPPORTS, _BRIGHTNESSES).astype(np.float32)
        return self._evidence.maps * brightness[:, None, None]

    def scene(self, layer: int | None = None, head: int | None = None, raw: bool = False) -> Scene:
        """All that drawing its `maps` takes."""
        maps, name = self.maps(layer, head, raw), self.image.name if isinstance(self.image, Path) else ""
        photo = backdrop(self.image, LARGEST_SIDE)
        scene = Scene(
            photo,
            name,
            self.sentence,
            self.probabilities,
            maps,
            self.cell_offset,
            self.confidence,
            layer,
            head,
        )
        return scene if raw or layer or head else replace(scene, support=self.support)

    def figure(self, layer: int | None = None, head: int | None = None, raw: bool = False) -> Image.Image:
        """The picture, and one panel for each word."""
        from attncli.render.figure import figure

        return figure(self.scene(layer, head, raw)).painted()

    def save(
        self,
        out: str | os.PathLike,
        layer: int | None = None,
        head: int | None = None,
        raw: bool = False,
        overwrite: bool = False,
    ) -> None:
        """Write a .png, .pdf, .svg, .gif, .html or .npz file, as `attn visualize` does."""
        check_out(Path(out), [self.image], overwrite)
        save_scenes([self.scene(layer, head, raw)], self.attention, Path(out))

    @cached_property
    def _evidence(self) -> "Evidence":
        if self.find_evidence is None:
            raise UserError(self.error or _NO_MAPS)
        return self.find_evidence()

    def _weights(self, layer: int | None, head: int | None) -> np.ndarray:
        layers, heads = self.attention.shape[1:3]
        for name, number, count in ("layer", layer, layers), ("head", head, heads):
            if number is not None and not 1 <= number <= count:
                raise UserError(f"This model has {count} attention {name}(s), so no {name} {number}.")
        by_head = self.attention[:, -1 if layer is None else layer - 1]
        return by_head.mean(1) if head is None else by_head[:, head - 1]

    def __bool__(self) -> bool:
        return self.error is None

    def __str__(self) -> str:
        return self.text

    def _repr_png_(self) -> bytes | None:
        if not self.find_evidence:
            return None
        self.figure().save(content := io.BytesIO(), "PNG")
        return content.getvalue()


class Captions(list[Caption]):
    def _repr_html_(self) -> str:
        from attncli.render import pages

        shown = [caption for caption in self if caption.find_evidence][:_SHOWN]
        return pages.notebook((caption.scene() for caption in shown), len(self) - len(shown))
