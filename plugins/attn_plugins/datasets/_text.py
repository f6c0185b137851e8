"""Reading caption files as people save them."""

from pathlib import Path

from attncli.api import Source, UserError

# Unicode, and the code pages in which Excel saves a CSV.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "gb18030", "cp932", "cp949"]
_ENCODINGS += ["cp1252", "cp1250", "cp1251", "cp1253", "cp1255", "cp1256"]


def data_path(source: Source) -> Path:
    if source.path is None:
        raise UserError("This format reads your own files. Add --data PATH.")
    return source.path


def read_text(file: Path, encoding: str | None = None) -> str:
    """With every line ending as \\n."""
    try:
        return file.read_text(encoding or _encoding(file.read_bytes())).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise UserError(
            f"Cannot read {file} as text ({error}). Save it as UTF-8, or set -o dataset.encoding."
        ) from None


def head(file: Path) -> str:
    """A file's start, for recognising its format."""
    with file.open("rb") as stream:
        raw = stream.read(16_384)
    return raw.decode(_encoding(raw), "replace")


def caption_files(path: Path, *suffixes: str) -> list[Path]:
    """The file given, or a folder's files with these endings: its own, then its subfolders'."""
    if path.is_file():
        return [path]
    files = [*sorted(path.glob("*.*")), *sorted(path.glob("*/*.*"))]
    return [f for f in files if f.suffix.lower() in suffixes and f.name[0] not in ".~" and f.is_file()]


def only(files: list[Path], path: Path, what: str) -> Path:
    if not files:
        raise UserError(f"Found no {what} in {path}. Give the caption file itself as --data.")
    if len(files) > 1:
        names = ", ".join(str(file.relative_to(path)) for file in files[:5])
        raise UserError(f"{path} has more than one {what} ({names}). Give the one to use as --data.")
    return files[0]


def _encoding(raw: bytes) -> str:
    import chardet

    return chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
