import re
from collections.abc import Iterator
from pathlib import Path

from attn_plugins.datasets._captions import without_missing
from attn_plugins.datasets._files import data_path, files_in, files_note, only
from attn_plugins.datasets._pictures import Entry, locate
from attn_plugins.datasets._splits import BY_FILE, split_by_folders, split_named, splits_of
from attn_plugins.datasets._tables import are_one_source
from attn_plugins.datasets._text import head, read_text
from attncli.api import Dataset, Example, Note, Problem, Source

_LINE = re.compile(
    r'\s*"?(?P<name>[^\t]+?\.\w+)(?:#[a-z]+)?#\d+"?(?: *(?P<separator>[\s,;|])\s*(?P<caption>.*))?$',
    re.IGNORECASE,
)
_QUOTED = re.compile(r'"(?! )((?:[^"]|"")*)"')  # by a spreadsheet; Flickr's own marks stand between spaces


class TokenFile(Dataset):
    """Flickr token files: lines like `photo.jpg#0<tab>A dog runs .`, perhaps with the split after them.

    encoding: the file's, if it is not recognised rightly.
    """

    priority = 2

    def __init__(self, *, encoding: str | None = None):
        self.encoding = encoding

    @classmethod
    def caption_files(cls, path: Path) -> list[Path]:
        """Flickr8k's lemmatised copy counts only when it is asked for."""
        files = [f for f in files_in(path, ".txt", ".token") if f == path or ".lemma." not in f.name]
        return [file for file in files if _mostly_tokens(head(file))]

    def read(self, source: Source) -> Iterator[Example | Problem | Note]:
        path = data_path(source)
        files = [path] if path.is_file() else self.caption_files(path)
        if not (files and are_one_source(files)):
            only(files, path, "token file")
        yield files_note(files, path)
        if any(splits := splits_of(files)):
            yield BY_FILE
        records: list[Example | Problem] = []
        for file, split in zip(files, splits, strict=True):
            found, notes = read_tokens(source, file, self.encoding, split)
            records += found
            yield from notes
        yield from split_by_folders(records)


def read_tokens(
    source: Source, file: Path, encoding: str | None, split: str | None = None
) -> tuple[list[Example | Problem], list[Note]]:
    text, used = read_text(file, encoding)
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    matches = {f"{file.name}:{number}": _LINE.match(line) for number, line in lines}
    has_splits = 2 * sum(bool(match and _split_at_end(match)) for match in matches.values()) > len(matches)
    entries = [_entry(origin, match, split, has_splits) for origin, match in matches.items()]
    records = without_missing(locate(entries, source, file))
    notes = [Note("Split: from the last column")] if has_splits else []
    return records, notes + used.notes(file.name, records)


def _entry(origin: str, match: re.Match[str] | None, split: str | None, has_splits: bool) -> Entry | Problem:
    if not match:
        return Problem(origin, "The line is not like 'photo.jpg#0 A caption'.")
    caption = (match["caption"] or "").strip()
    if (has_splits or "\t" in caption) and (last := _split_at_end(match)):
        caption, split = caption.removesuffix(last).rstrip(" ")[:-1].strip(), last
    if quoted := _QUOTED.fullmatch(caption):
        caption = quoted[1].replace('""', '"')
    elif _has_more_columns(caption, match["separator"]):
        return Problem(origin, "The line has more columns. To choose among them, use --dataset table.")
    return Entry(match["name"], [caption], origin, split)


def _has_more_columns(caption: str, separator: str | None) -> bool:
    """Within a caption, a comma is not followed at once by a capital or a quotation mark."""
    starts_anew = separator in (",", ";", "|") and re.search(f'[{separator}][A-Z"]', caption)
    return "\t" in caption or bool(starts_anew)


def _split_at_end(match: re.Match[str]) -> str | None:
    """A last column that names a split, as written. After a space, "train" is the caption's last word."""
    separator = "\t" if match["separator"] in (None, " ") else match["separator"]
    _, found, last = (match["caption"] or "").strip().rpartition(separator)
    return last.strip() if found and split_named(last) else None


def _mostly_tokens(text: str) -> bool:
    lines = [line for line in text.split("\n") if line.strip()][:20]
    tokens = [match for line in lines if (match := _LINE.match(line)) and match["caption"]]
    return bool(lines) and 2 * len(tokens) >= len(lines)
