"""An exported model at work. It imports no torch."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from attncli.app.captioning import Captioning
from attncli.app.captions import Caption
from attncli.base import terminal
from attncli.base.errors import UserError, unknown
from attncli.base.prefetch import prefetch
from attncli.base.settings import flag
from attncli.data.pictures import BadPicture, Picture, load_pixels
from attncli.portable.session import Session
from attncli.text.prefix import Prefix


class Exported(Captioning):
    def __init__(self, file: Path) -> None:
        if not file.is_file():
            raise UserError(f"There is no file {file}. Make one with `attn export`.")
        try:
            self._session = Session(file)
        except UserError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base
            raise UserError(f"{file} is damaged, or is no ONNX file. Copy or export it again.") from error
        terminal.say(f"Using {file}.")
        self._file, self._about = file, self._session.description
        self._prefix = Prefix.of(self._about.search["prefix"], self._about.tokenizer)
        self.has_confidence = self._about.has_confidence

    def stream(
        self, pictures: Sequence[Picture], maps: bool = False, first: int = 0, **decoding: Any
    ) -> Iterator[Caption]:
        fixed = self._about.search
        for name, value in decoding.items():
            if name not in fixed:
                raise unknown("setting", name, fixed)
            if value != fixed[name]:
                raise UserError(
                    f"{self._file} has {flag(name)} fixed at {fixed[name]!r}. Drop it, or export again."
                )
        return prefetch(self._caption, pictures, os.cpu_count())

    def evaluate(self, *_: Any, **__: Any) -> NoReturn:
        raise UserError(
            "An exported model only captions. Give its run, or score its captions with "
            "`attn evaluate --predictions FILE`."
        )

    def explain(self, *_: Any) -> NoReturn:
        raise UserError("An exported model only captions. For maps, give the run that it came from.")

    def _caption(self, picture: Picture) -> Caption:
        try:
            found, confidence = self._session(load_pixels(picture, self._about.preprocessing))
        except BadPicture as error:
            return Caption.failed(picture, error)
        best, *others = ((self._prefix.spell(self._about.vocabulary.decode(ids)), s) for ids, s in found)
        alternatives = [(sentence.text, score) for sentence, score in others]
        return Caption(picture, *best, alternatives, confidence=confidence)
