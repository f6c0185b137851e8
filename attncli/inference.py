"""A loaded model, as the commands and notebooks use it."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from attncli import evaluation
from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.errors import UserError
from attncli.captions import Caption, Captions
from attncli.data.pictures import BadPicture, Picture, find_pictures
from attncli.data.text import UNKNOWN, detokenize, tokenize
from attncli.model.saved import load_model
from attncli.model.search import Searcher
from attncli.model.vision import Encoding

Input = str | os.PathLike | Image.Image

MAX_TEXT = 256  # words that `explain` takes


class Model:
    """One saved model, or several that vote on each word. Attention maps are the first one's."""

    def __init__(self, folders: Sequence[Path], runtime: Runtime) -> None:
        self.folders, self.runtime = folders, runtime
        self.networks = [load_model(folder).place(runtime) for folder in folders]
        self.vocabulary = self.networks[0].vocabulary
        if any(network.vocabulary.words != self.vocabulary.words for network in self.networks):
            raise UserError("The models of an ensemble need one vocabulary. Train them on the same data.")
        keys = [repr(n.vision.identity()) for n in self.networks] if len(folders) > 1 else [""]
        self._encoder_of = [keys.index(key) for key in keys]  # models with one encoder share its work
        self._encodings = {i: Encoding(self.networks[i].vision, runtime) for i in self._encoder_of}

    def caption(self, images: Input | Iterable[Input], **decoding: Any) -> Any:
        """A `Caption` for one picture; a list of them for a folder or for several."""
        single = isinstance(images, str | os.PathLike | Image.Image)
        given: Any = [images] if single else images
        pictures = [
            picture
            for image in given
            for picture in ([image] if isinstance(image, Image.Image) else find_pictures([Path(image)]))
        ]
        captions = Captions(map(_or_raise, self.stream(pictures, **decoding)))
        folder = single and not isinstance(given[0], Image.Image) and Path(given[0]).is_dir()
        return captions[0] if single and not folder else captions

    def stream(
        self, pictures: Sequence[Picture], maps: bool = True, **decoding: Any
    ) -> Iterator[Caption | BadPicture]:
        """Each picture's caption, or why it cannot be read. Memory does not grow with their number."""
        how = self.networks[0].decoding(**decoding)
        search = Searcher([network.captioner for network in self.networks], how, self.runtime)
        encoded = enumerate(zip(*(e.each(pictures) for e in self._encodings.values()), strict=True))
        while batch := list(itertools.islice(encoded, search.batch_size if self.runtime.cuda else 64)):
            good = {i: views for i, views in batch if not any(isinstance(view, BadPicture) for view in views)}
            captions = self._caption(pictures, good, search, maps) if good else {}
            for index, views in batch:
                yield captions.get(index) or next(view for view in views if isinstance(view, BadPicture))

    def explain(self, image: Input, text: str) -> Caption:
        """Where the model looks for each word of the user's own sentence."""
        words = tokenize(text)
        if not 0 < len(words) <= MAX_TEXT:
            raise UserError(f"The text must have from 1 to {MAX_TEXT} words.")
        ids = self.vocabulary.encode(words)
        if strange := [word for word, index in zip(words, ids, strict=True) if index == UNKNOWN]:
            terminal.warn(
                f"The model does not know these words, and reads them all alike: {' '.join(strange)}"
            )
        picture = image if isinstance(image, Image.Image) else Path(image)
        features = _or_raise(next(self._encodings[0].each([picture])))
        caption = Caption(picture, words, 0.0)
        self._add_maps([caption], features[None], [ids])
        caption.score = float(np.log(caption.probabilities).mean())
        return caption

    def evaluate(
        self, split: str = "test", decoding: dict[str, Any] | None = None, **data: Any
    ) -> dict[str, float]:
        """Scores on the run's own data, or on what `data`, `images`, `dataset` and `options` name."""
        how = self.networks[0].decoding(**decoding or {})
        corpus = evaluation.load_split(self.folders[0], split, data)
        return evaluation.evaluate(self.networks, corpus, how, self.runtime).summary()

    def _caption(
        self, pictures: Sequence[Picture], views: dict[int, Any], search: Searcher, maps: bool
    ) -> dict[int, Caption]:
        stacked = dict(zip(self._encodings, map(torch.stack, zip(*views.values(), strict=True)), strict=True))
        found = search([stacked[i] for i in self._encoder_of], [(index,) for index in views])
        decode = self.vocabulary.decode
        captions = {
            index: Caption(
                pictures[index], decode(best.ids), best.score, [(detokenize(decode(i)), s) for i, s in rest]
            )
            for index, (best, *rest) in zip(views, found, strict=True)
        }
        if maps:
            self._add_maps(captions.values(), stacked[0], [best.ids for best, *_ in found])
        return captions

    def _add_maps(self, captions: Iterable[Caption], features: torch.Tensor, ids: list[list[int]]) -> None:
        network = self.networks[0]
        for caption, reading in zip(captions, network.read(features, ids, self.runtime), strict=True):
            caption.probabilities, caption.attention = (
                reading.probabilities.numpy(),
                reading.attention.numpy(),
            )
            caption.cell_offset = network.vision.encoder.cell_offset


def _or_raise(result: Any) -> Any:
    if isinstance(result, BadPicture):
        raise result
    return result
