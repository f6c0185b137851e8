import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from attn_plugins.datasets._captions import captions_of_file, reading_note, without_missing
from attn_plugins.datasets._files import data_path, files_note, folded, walk
from attn_plugins.datasets._splits import BY_FOLDER, split_by_folders, split_named
from attn_plugins.datasets._text import Encoding, head, read_text
from attncli.api import PICTURE_SUFFIXES, Dataset, Example, Note, Problem, Source, UserError

_ENDINGS = (".txt", ".caption")


class Sidecar(Dataset):
    """A .txt or .caption beside each picture, perhaps in train/, val/ and test/.

    whole: read a file as one caption, not as one a line.
    ending: which files to read where pictures have both.
    encoding: the files', if it is not recognised rightly.
    """

    def __init__(
        self,
        *,
        whole: bool = False,
        ending: Literal["txt", "caption"] | None = None,
        encoding: str | None = None,
    ):
        self.whole, self.encoding = whole, encoding
        self.endings = (f".{ending}",) if ending else _ENDINGS

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if not (texts := _files(path, _ENDINGS)):
            return False
        pictures = _files(path, PICTURE_SUFFIXES)
        # Texts with no pictures at all are for pictures that --images will show.
        return any(_pair(pictures, texts).values()) or (len(texts) > 3 and not pictures)

    @classmethod
    def caption_files(cls, path: Path) -> list[Path]:
        """A stray note or two, or a detector's boxes, are no second source of captions."""
        texts, pictures = _files(path, _ENDINGS), _files(path, PICTURE_SUFFIXES)
        files = [Path(texts[keys[0]]) for keys in _pair(pictures, texts).values() if keys]
        has_words = any(sign.isalpha() for file in files[:20] for sign in head(file))
        return files if has_words and 10 * len(files) >= len(pictures) else []

    def read(self, source: Source) -> Iterator[Example | Problem | Note]:
        path = data_path(source)
        texts, pictures = _files(path, self.endings), _files(source.images or path, PICTURE_SUFFIXES)
        pairs = _pair(pictures, texts)
        owners = _owners(pairs)
        contents = {key: read_text(Path(texts[key]), self.encoding) for key in owners}
        records: list[Example | Problem] = []
        by_encoding: dict[Encoding, list[Example]] = defaultdict(list)
        for name, keys in pairs.items():
            if not keys:
                records.append(Problem(name, f"The picture has no {' or '.join(self.endings)} file."))
            elif len(sharers := owners[keys[0]]) > 1:
                advice = f"Name it {name}{os.path.splitext(keys[0])[1]} if it is this one's."
                records.append(Problem(name, f"{keys[0]} could be for {' or '.join(sharers)}. {advice}"))
            else:
                text, encoding = contents[keys[0]]
                captions, split = captions_of_file(text, self.whole), split_named(name.partition("/")[0])
                example = Example(name, Path(pictures[name]).absolute(), captions, split, origin=keys[0])
                records.append(example)
                by_encoding[encoding].append(example)
        records += [Problem(key, "The text has no picture.") for key in texts if key not in owners]

        yield files_note([Path(texts[key]) for key in owners], path)
        yield reading_note([text for text, _ in contents.values()], self.whole)
        for encoding, examples in by_encoding.items():
            more = f" (with {len(examples) - 1:,} more)" if len(examples) > 1 else ""
            yield from encoding.notes(examples[0].origin + more, examples)
        if any(isinstance(record, Example) and record.split for record in records):
            yield BY_FOLDER
        yield from split_by_folders(without_missing(records))


def _files(folder: Path, suffixes: tuple[str, ...]) -> dict[str, str]:
    """Their paths, by their path from the folder with the ending in lower case."""
    found = {}
    for parent, names in walk(folder):
        inner = Path(parent).relative_to(folder).parts
        for name in names:
            stem, suffix = os.path.splitext(name)
            if suffix.lower() in suffixes and os.path.isfile(path := os.path.join(parent, name)):
                found[*inner, name] = "/".join([*inner, stem + suffix.lower()]), path
    return dict(found[parts] for parts in sorted(found))


def _pair(pictures: dict[str, str], texts: dict[str, str]) -> dict[str, list[str]]:
    """Each picture's texts, one for each ending: dog.jpg.txt, or else dog.txt."""
    spellings = {folded(key): key for key in texts} | {key: key for key in texts}

    def find(picture: str, ending: str) -> str | None:
        names = [picture + ending, os.path.splitext(picture)[0] + ending]
        return next((spellings[name] for name in [*names, *map(folded, names)] if name in spellings), None)

    return {picture: [key for ending in _ENDINGS if (key := find(picture, ending))] for picture in pictures}


def _owners(pairs: dict[str, list[str]]) -> dict[str, list[str]]:
    """The pictures that each text could be for."""
    owners = defaultdict(list)
    for picture, keys in pairs.items():
        if len(keys) > 1:
            raise UserError(
                f"{picture} has captions in both {keys[0]} and {keys[1]}. "
                "Choose with -o dataset.ending=txt or -o dataset.ending=caption."
            )
        if keys:
            owners[keys[0]].append(picture)
    return owners
