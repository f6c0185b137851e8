import json
import tarfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from attn_plugins.datasets._captions import captions_of_file, reading_note
from attn_plugins.datasets._files import data_path, files_in, files_note, walk
from attn_plugins.datasets._json import parse
from attn_plugins.datasets._rows.records import as_record
from attn_plugins.datasets._rows.sheet import Cell, Embedded, Sheet, from_records
from attn_plugins.datasets._splits import BY_FILE, splits_of
from attn_plugins.datasets._tabular import Choices, read_examples
from attn_plugins.datasets._text import Encoding, read_text
from attncli.api import (
    PICTURE_SUFFIXES,
    Dataset,
    Example,
    Member,
    Note,
    Problem,
    Source,
    UserError,
    unpack_once,
)

_SHARDS = (".tar", ".tar.gz", ".tgz")
_TEXTS = (".txt", ".text", ".caption")
_USED = (*PICTURE_SUFFIXES, *_TEXTS, ".json")
_DAMAGE = (tarfile.TarError, zlib.error, EOFError)


class WebDataset(Dataset):
    """WebDataset shards: .tar files in which 001.jpg has its caption in 001.txt or 001.json.

    caption: the texts' ending or the JSON key that holds the caption; several with commas.
    image: the pictures' ending, such as left.jpg, where a sample has several.
    split: the JSON key that says train, val or test.
    group: a JSON key, such as the video, whose pictures stay in one split.
    missing: the texts that stand for no caption, with commas, in place of NA, NULL, None and the like.
    whole: read a text file as one caption, not as one a line.
    encoding: the texts', if it is not recognised rightly.
    """

    priority = 2

    def __init__(
        self,
        *,
        caption: str | None = None,
        image: str | None = None,
        split: str | None = None,
        group: str | None = None,
        missing: str | None = None,
        whole: bool = False,
        encoding: str | None = None,
    ):
        self.choices = Choices(caption, image, split, group, missing)
        self.whole, self.encoding = whole, encoding

    @classmethod
    def caption_files(cls, path: Path) -> list[Path]:
        """With the .parquet that img2dataset writes beside each shard."""
        shards = _shards(path)
        if not any(map(_may_hold_captions, shards)):
            return []
        return shards + [twin for shard in shards if (twin := shard.with_suffix(".parquet")).is_file()]

    def read(self, source: Source) -> Iterator[Example | Problem | Note]:
        path = data_path(source)
        if not (shards := _shards(path)):
            raise UserError(f"Found no .tar shards in {path}.")
        yield files_note(shards, path)
        texts: list[str] = []
        sheets = [
            (self._sheet(shard, texts), source, split)
            for shard, split in zip(shards, splits_of(shards), strict=True)
        ]
        if texts:
            yield reading_note(texts, self.whole)
        yield from read_examples(sheets, self.choices, BY_FILE)

    def _sheet(self, shard: Path, texts: list[str]) -> Sheet:
        """A row for each sample. The content of its text files is added to `texts`."""
        samples: dict[str, dict[str, Cell]] = defaultdict(dict)
        encoding, problems = Encoding(), []
        for name, file in _unpacked(shard):
            ending = file.name.partition(".")[2]
            sample = samples[f"{shard.name}:{name.removesuffix('.' + ending)}"]
            if name.lower().endswith(PICTURE_SUFFIXES):
                column = ending if "." in ending or "image" in sample else "image"
                sample[column] = _embedded(f"{shard.name}/{name}", file)
                continue
            text, used = read_text(file, self.encoding)
            encoding = encoding if used.is_unicode else used
            if name.lower().endswith(_TEXTS):
                texts.append(text)
                sample[ending.lower()] = captions_of_file(text, self.whole)
            elif (fields := _fields(text)) is not None:
                sample.update(fields | sample)
            else:
                problems.append(Problem(f"{shard.name}:{name}", "It is not a JSON object."))
        return from_records(shard, samples, encoding=encoding, problems=problems)


def _shards(path: Path) -> list[Path]:
    return [file for file in files_in(path, *_SHARDS, depth=2) if file.name.lower().endswith(_SHARDS)]


def _may_hold_captions(shard: Path) -> bool:
    """Whether its first files include both pictures and texts."""
    try:
        with tarfile.open(shard) as archive:
            names = [entry.name.lower() for entry, _ in zip(archive, range(2000), strict=False)]
    except (*_DAMAGE, OSError):
        return True  # reading it will say what is wrong
    has_pictures = any(name.endswith(PICTURE_SUFFIXES) for name in names)
    return has_pictures and any(name.endswith((*_TEXTS, ".json")) for name in names)


def _unpacked(shard: Path) -> Iterator[tuple[str, Path]]:
    """Its files in the cache, each with its name in the shard."""
    try:
        folder = unpack_once(shard, _members(shard))
    except _DAMAGE as error:
        raise UserError(f"Cannot unpack {shard} ({error}). Copy or download it again.") from error
    for parent, names in walk(folder):
        inner = Path(parent).relative_to(folder)
        yield from (((inner / name).as_posix(), Path(parent, name)) for name in names)


def _members(shard: Path) -> Iterator[Member]:
    with tarfile.open(shard) as archive:
        for entry in archive:
            is_used = entry.isfile() and entry.name.lower().endswith(_USED)
            if is_used and (content := archive.extractfile(entry)):
                yield Member(entry.name, entry.size, content)
        # `tarfile` takes a file that is cut between two members for a whole one.
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it is cut short or damaged")


def _embedded(name: str, file: Path) -> Embedded:
    return Embedded(lambda: (name, file))


def _fields(text: str) -> dict[str, Cell] | None:
    try:
        document = parse(text)
    except json.JSONDecodeError:
        return None
    return as_record(document) if isinstance(document, dict) else None
