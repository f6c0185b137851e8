import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from attn_plugins.datasets import _columns
from attn_plugins.datasets._pictures import Pictures, split_named, split_of
from attn_plugins.datasets._rows import SEPARATORS, Row, find_separator, names_picture, read_rows
from attn_plugins.datasets._text import caption_files, data_path, head, only, read_text
from attncli.api import Dataset, Example, Problem, Source, UserError


class Table(Dataset):
    """CSV, TSV and pipe tables of pictures and captions, with or without a header.

    caption: the caption's column, by name or number; several with commas.
    image: the picture's column, by name or number.
    encoding: the file's, if it is not recognised rightly.
    """

    priority = 1

    def __init__(self, *, caption: str | None = None, image: str | None = None, encoding: str | None = None):
        self.caption, self.image, self.encoding = caption, image, encoding

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return bool(_tables(path))

    def read(self, source: Source) -> Iterator[Example | Problem]:
        path = data_path(source)
        files = [path] if path.is_file() else _tables(path)
        splits = [split_of(file) for file in files]
        if (
            len(files) < 2 or not all(splits) or len(set(splits)) < len(splits)
        ):  # unless train.csv, val.csv...
            files, splits = [only(files, path, "caption table")], [None]
        for file, split in zip(files, splits, strict=True):
            yield from self.read_file(file, Pictures(source, file), split)

    def read_file(self, file: Path, pictures: Pictures, split: str | None) -> Iterator[Example | Problem]:
        text = read_text(file, self.encoding)
        separator = _separator(text) or max(SEPARATORS, key=text[:1000].count)
        rows = list(read_rows(text, separator))
        header, rows = _take_header(file, rows)
        if not rows:
            raise UserError(f"{file} has a header but no rows.")
        image, captions, split_column, width = self._layout(file, header, rows)
        for line, cells in rows:
            origin = f"{file.name}:{line}"
            cells = _fitted(cells, width, captions, separator)
            if header and [*map(_columns.plain, cells)] == [*map(_columns.plain, header[:width])]:
                continue  # the header again, where files were joined
            if len(cells) != width or not cells[image].strip():
                yield Problem(origin, "The row does not have the table's columns.")
                continue
            texts = [cells[column] for column in captions if cells[column].strip()]
            name = re.sub(r"(#\w+)*#\d+\s*$", "", cells[image])
            yield pictures.example(
                name, texts, origin, split if split_column is None else cells[split_column].strip()
            )

    def _layout(
        self, file: Path, header: list[str], rows: list[Row]
    ) -> tuple[int, list[int], int | None, int]:
        """The columns of the picture, the captions and the split, and the number of columns."""
        sizes = Counter(len(_trimmed(row.cells)) for row in rows if len(_trimmed(row.cells)) > 1)
        # With no header, unquoted commas make some rows longer, so the shortest usual row tells the width.
        width = len(header) or min(
            (n for n, count in sizes.items() if count > 0.05 * sizes.total()), default=2
        )
        names = [*(name or str(i + 1) for i, name in enumerate(header or [""] * width))]
        columns = [[row.cells[i].strip() for row in rows if i < len(row.cells)] for i in range(width)]
        filled = [[cell for cell in column if cell] for column in columns]

        plain = [*map(_columns.plain, names)]
        rank = [
            (sum(map(names_picture, cells)), name in _columns.PICTURE)
            for cells, name in zip(filled, plain, strict=True)
        ]
        image = _columns.named(file, names, self.image)[0] if self.image else rank.index(max(rank))
        splits = (i for i in range(width) if _is_split(plain[i], filled[i]))
        split = next(splits, None)
        others = [i for i in range(width) if i not in (image, split) and filled[i]]
        texts = [i for i in others if 2 * sum(map(_is_text, filled[i])) > len(filled[i])]
        texts += [i for i in others if i not in texts and _columns.CAPTION.fullmatch(plain[i])]
        return image, _columns.caption_columns(file, names, texts or others, self.caption), split, width


def _tables(path: Path) -> list[Path]:
    """A folder's tables; those of its subfolders only if it has none of its own."""
    files = caption_files(path, ".csv", ".tsv", ".txt", ".psv", ".tab")
    if path.is_dir():  # a text file with a picture's name is that picture's caption
        stems = {
            file.with_suffix("")
            for folder in {f.parent for f in files}
            for file in folder.iterdir()
            if names_picture(file.name)
        }
        files = [file for file in files if file.with_suffix("") not in stems and not names_picture(file.stem)]
    tables = [
        file for file in files if file.suffix.lower() not in (".json", ".jsonl") and _separator(head(file))
    ]
    return [file for file in tables if file.parent == path] or tables


def _separator(text: str) -> str | None:
    """From the pictures' names, or, where they have no endings, from a header."""
    headers = (s for line in text[:2000].splitlines()[:10] for s in SEPARATORS if _is_header(line.split(s)))
    return next(headers, None) or find_separator(text)


def _is_header(cells: list[str]) -> bool:
    names = [*map(_columns.plain, cells)]
    return any(name in _columns.PICTURE for name in names) and any(map(_columns.CAPTION.fullmatch, names))


def _take_header(file: Path, rows: list[Row]) -> tuple[list[str], list[Row]]:
    """What stands above the first picture is a title, and then perhaps the header."""
    first = next((i for i, row in enumerate(rows) if any(map(names_picture, row.cells))), len(rows))
    known = next((i for i, row in enumerate(rows[:first]) if _is_header(row.cells)), None)
    if known is not None:
        return _trimmed(rows[known].cells), rows[known + 1 :]
    if first == len(rows):
        raise UserError(f"{file} names no pictures. It needs a column of file names and one of captions.")
    above = _trimmed(rows[first - 1].cells) if first else []
    return (above if sum(bool(cell.strip()) for cell in above) > 1 else []), rows[first:]


def _fitted(cells: list[str], width: int, captions: list[int], separator: str) -> list[str]:
    """A row with its caption whole again, if unquoted separators cut it or one is missing."""
    cells = cells[:width] + _trimmed(cells[width:])
    at, extra = captions[0], len(cells) - width
    if extra > 0 and len(captions) == 1:
        return [*cells[:at], f"{separator} ".join(cells[at : at + extra + 1]), *cells[at + extra + 1 :]]
    if extra == -1 and at == width - 1 and (glued := re.fullmatch(r"\s*(\d+)\s+(\S.*)", cells[-1])):
        return [*cells[:-1], *glued.groups()]  # as in Flickr30k: "4   A dog runs"
    return cells + [""] * -extra


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((i + 1 for i, cell in enumerate(cells) if cell.strip()), default=0)]


def _is_split(name: str, cells: list[str]) -> bool:
    return name == "split" or (
        bool(cells) and all(map(split_named, cells)) and not _columns.CAPTION.fullmatch(name)
    )


def _is_text(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not names_picture(cell) and "://" not in cell
