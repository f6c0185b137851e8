import re
from collections.abc import Iterator
from pathlib import Path

from attn_plugins.datasets._pictures import Pictures
from attn_plugins.datasets._text import caption_files, data_path, head, only, read_text
from attncli.api import Dataset, Example, Problem, Source

_LINE = re.compile(
    r'\s*"?(?P<name>[^\t]+?\.\w+)(?:#[a-z]+)?#\d+"?(?:[\s,;|]+(?P<caption>.*))?$', re.IGNORECASE
)


class TokenFile(Dataset):
    """Flickr token files: lines like `photo.jpg#0<tab>A dog runs .`

    encoding: the file's, if it is not recognised rightly.
    """

    priority = 2

    def __init__(self, *, encoding: str | None = None):
        self.encoding = encoding

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return bool(token_files(path))

    def read(self, source: Source) -> Iterator[Example | Problem]:
        path = data_path(source)
        return self.read_file(source, path if path.is_file() else only(token_files(path), path, "token file"))

    def read_file(self, source: Source, file: Path) -> Iterator[Example | Problem]:
        pictures = Pictures(source, file)
        for number, line in enumerate(read_text(file, self.encoding).split("\n"), 1):
            origin = f"{file.name}:{number}"
            if match := _LINE.match(line):
                yield pictures.example(match["name"], [match["caption"] or ""], origin)
            elif line.strip():
                yield Problem(origin, "The line is not like 'photo.jpg#0 A caption'.")


def token_files(path: Path) -> list[Path]:
    """Flickr8k's lemmatised copy counts only when it is asked for."""
    files = [f for f in caption_files(path, ".txt", ".token") if f == path or ".lemma." not in f.name]
    return [file for file in files if _mostly_tokens(head(file))]


def _mostly_tokens(text: str) -> bool:
    lines = [line for line in text.splitlines() if line.strip()][:20]
    return bool(lines) and 2 * sum(bool((m := _LINE.match(line)) and m["caption"]) for line in lines) >= len(
        lines
    )
