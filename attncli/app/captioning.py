"""What every loaded model offers, be it a run's or an exported one."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from attncli.app.captions import Caption, Captions
from attncli.base import terminal
from attncli.base.errors import UserError
from attncli.data.given import is_one_picture, pictures_in
from attncli.data.pictures import Picture


class Captioning:
    has_confidence: bool

    def stream(
        self, pictures: Sequence[Picture], maps: bool = True, first: int = 0, **decoding: Any
    ) -> Iterator[Caption]:
        """Each picture's caption, or its error. Memory does not grow with their number.

        Sampling is seeded by each picture's number, counted from `first`.
        """
        raise NotImplementedError

    def caption(self, images: Any, min_confidence: float = 0, **decoding: Any) -> Any:
        """A `Caption` for one picture; a list of them for a folder, a batch or several.

        A picture is a path, a PIL image, a file's bytes, an open file, an array or a tensor.
        In a list, one that cannot be read is named, and keeps its place as a caption with an `error`.
        Captions below `min_confidence` are left out of a list, and a single one is None.
        """
        pictures = pictures_in(images)
        captions = Captions(self.confident(self.stream(pictures, **decoding), min_confidence))
        errors = [caption.error for caption in captions if caption.error]
        if errors and len(errors) == len(pictures):
            raise UserError(*errors)
        if errors:
            terminal.warn(*errors)
        if is_one_picture(images):
            return captions[0] if captions else None
        return captions

    def confident(self, captions: Iterable[Caption], least: float) -> Iterator[Caption]:
        """Without those whose confidence is below `least`. It says how many they were."""
        if least and not self.has_confidence:
            raise UserError("This model gives no confidence: its run is unfinished, or of an older release.")
        doubtful = 0
        for caption in captions:
            if caption.confidence is not None and caption.confidence < least:
                doubtful += 1
            else:
                yield caption
        if doubtful:
            terminal.say(f"Left out {doubtful:,} caption(s) with a confidence below {least:g}.")
