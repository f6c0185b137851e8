"""A picture, its caption and a map for each word: what every kind of drawing shows."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from attncli.text.sentence import Sentence

LARGEST_SIDE = 520  # pixels, of a picture in any drawing


@dataclass(frozen=True)
class Scene:
    photo: Image.Image
    name: str
    sentence: Sentence  # of T words
    probabilities: np.ndarray  # [T]
    maps: np.ndarray  # [T,h,w]
    cell_offset: float
    confidence: float | None = None
    layer: int | None = None  # of raw attention weights, where one was chosen
    head: int | None = None
    support: np.ndarray | None = None  # [T], if the maps show evidence

    @property
    def kind(self) -> str:
        """What the maps show."""
        if self.support is not None:
            return "Evidence for each word"
        chosen = {"layer": self.layer, "head": self.head}
        return ", ".join(["Raw attention weights", *(f"{name} {n}" for name, n in chosen.items() if n)])

    def photo_at(self, side: int) -> Image.Image:
        """The picture in its own shape, with its longer side `side` pixels."""
        scale = side / max(self.photo.size)
        size = max(1, round(self.photo.width * scale)), max(1, round(self.photo.height * scale))
        return self.photo.resize(size, Image.Resampling.LANCZOS)

    def notes(self) -> list[str]:
        """Each word's probability, with its support, or how much it looked if some did not look fully."""
        notes = [f"p = {probability:.2f}" for probability in self.probabilities]
        if self.support is not None:
            return [f"{note}, support {share:.2f}" for note, share in zip(notes, self.support, strict=True)]
        looked = self.maps.sum((1, 2))
        if (looked > 0.98).all():
            return notes
        return [f"{note}, looked {share:.0%}" for note, share in zip(notes, looked, strict=True)]

    def gaps(self) -> list[str]:
        """The spaces and punctuation before each word, and after the last."""
        text, places = self.sentence
        starts = [0, *(place.letters.stop for place in places)]
        stops = [*(place.letters.start for place in places), len(text)]
        return [text[start:stop] for start, stop in zip(starts, stops, strict=True)]

    def phrases(self) -> list[str]:
        """The text cut once for each word, where a line may break, so punctuation stays with its word."""
        text, places = self.sentence
        cuts = [0]
        for place, gap in zip(places[1:], self.gaps()[1:], strict=False):
            opening = gap.rpartition(" ")[2] if " " in gap else ""
            cuts.append(place.letters.start - len(opening))
        return [text[start:stop] for start, stop in zip(cuts, [*cuts[1:], len(text)], strict=True)]
