"""Rows from Parquet files. Embedded pictures go to the cache a few at a time, and only when asked for."""

import hashlib
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

from attn_plugins.datasets._rows.sheet import Embedded, Row, Sheet, as_cell
from attncli.api import Member, UserError, check_archive, unpack_once

_INDEX = "rows.json"  # for each row, its picture's name in the data and its file in the cache


def read(file: Path, limit: int | None) -> Sheet:
    with _opened(file) as table:
        fields = [field for field in table.schema_arrow if not _holds_vectors(field.type)]
        embedded = {f.name: _PictureColumn(file, f.name) for f in fields if _holds_pictures(f.type)}
        others = [field.name for field in fields if field.name not in embedded]
        rows = []
        for index, record in enumerate(islice(_records(table, others, 1024), limit)):
            pictures = [Embedded(partial(column.picture, index)) for column in embedded.values()]
            rows.append(Row(f"{file.name}:{index + 1}", [*pictures, *(as_cell(record[n]) for n in others)]))
    return Sheet(file, [*embedded, *others], rows)


class _PictureColumn:
    """Bytes, or Hugging Face's {bytes, path}. Rows with the same bytes share a file."""

    def __init__(self, file: Path, name: str):
        self._file, self._name = file, name

    def picture(self, row: int) -> tuple[str, Path | None]:
        name, stored = self._index[row]
        return (f"{self._file.name}/{name}", self._folder / stored) if stored else (name, None)

    @cached_property
    def _folder(self) -> Path:
        return unpack_once(self._file, self._members(), part=self._name)

    @cached_property
    def _index(self) -> list[tuple[str, str]]:
        return json.loads((self._folder / _INDEX).read_bytes())

    def _members(self) -> Iterator[Member]:
        index: list[tuple[str, str]] = []
        seen: dict[bytes, tuple[str, str]] = {}
        names = set()
        with _opened(self._file) as table:
            for number, record in enumerate(_records(table, [self._name], 16), 1):
                value = record[self._name]
                picture = value if isinstance(value, dict) else {"bytes": value}
                name, content = picture.get("path") or "", picture["bytes"] or b""
                key = hashlib.sha256(content).digest()
                if content and key not in seen:
                    # A picture with no name of its own is called by its first row.
                    seen[key] = name if name and name not in names else f"row-{number}", f"row-{number}"
                    names.add(name)
                    yield Member(f"row-{number}", len(content), io.BytesIO(content))
                index.append(seen.get(key, (name, "")))
        listing = json.dumps(index).encode()
        yield Member(_INDEX, len(listing), io.BytesIO(listing))


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        # With a buffer, a large row group is read page by page.
        with (
            file.open("rb") as raw,
            pyarrow.parquet.ParquetFile(raw, buffer_size=2**20, pre_buffer=False) as table,
        ):
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            check_archive(file, table.metadata.num_rows, sum(group.total_byte_size for group in groups))
            yield table
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise UserError(f"Cannot read {file} as Parquet ({error}). Copy or download it again.") from error


def _records(table: Any, columns: list[str], at_once: int) -> Iterator[dict[str, Any]]:
    for batch in table.iter_batches(at_once, columns=columns, use_threads=False):
        yield from batch.to_pylist()


def _holds_pictures(kind: Any) -> bool:
    from pyarrow import types

    if types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return types.is_binary(kind) or types.is_large_binary(kind) or types.is_binary_view(kind)


def _holds_vectors(kind: Any) -> bool:
    """Lists of anything but text, which can be large and are never used."""
    return str(kind).startswith(("list", "large_list", "fixed_size_list")) and (
        "string" not in str(kind) or "binary" in str(kind)
    )
