"""What counts as a caption in a cell or in a text file."""

import ast
import json
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from attncli.api import Example, Note, Problem

# What programs write where there is no value. Only a whole caption in just this case counts.
MISSING = frozenset(
    ["NA", "N/A", "n/a", "<NA>", "nan", "NaN", "NAN", "NULL", "null", "\\N", "undefined"]
    + ["#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NULL!", "#NUM!", "#ERROR!"]
)
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_LIST = re.compile(rf"\[\s*(?:(?:{_QUOTED}|None|null|nan)[\s,]*)*\]", re.DOTALL)


def captions_in(cell: str) -> list[str]:
    """The cell's text, or the items of a list that JSON, Python or NumPy printed into it."""
    if cell.startswith("[") and _LIST.fullmatch(cell):
        return [_unescaped(item) for item in re.findall(_QUOTED, cell, re.DOTALL)]
    return [cell]


def without_missing(
    records: Iterable[Example | Problem], missing: Collection[str] = MISSING, advice: str = ""
) -> list[Example | Problem]:
    """The records, with a Problem in place of each mark for a missing value."""
    kept: list[Example | Problem] = []
    for record in records:
        if isinstance(record, Problem) or not (marks := [c for c in record.captions if c in missing]):
            kept.append(record)
            continue
        kept.append(Problem(record.origin, f"{record.id} has '{marks[0]}' in place of a caption.{advice}"))
        if captions := [caption for caption in record.captions if caption not in missing]:
            kept.append(replace(record, captions=captions))
    return kept


def captions_of_file(text: str, whole: bool) -> list[str]:
    parts = [text] if whole else text.split("\n")
    return [caption for part in parts for caption in captions_in(part.strip()) if caption]


def reading_note(texts: Sequence[str], whole: bool) -> Note:
    """Which way text files were read, in doubt where their lines look like parts of one text."""
    if whole:
        return Note("Each text file, whole, is one caption")
    return Note(
        "Each line of a text file is a caption; -o dataset.whole=true reads a file as one",
        doubt=any(map(_has_paragraphs, texts)),
    )


def _has_paragraphs(text: str) -> bool:
    """An empty line, a heading, a bullet, or a sentence that runs on in the next line."""
    return bool(re.search(r"\n\s*\n|[:,*] *\n|^#+ .*\n|\n[-*•] |^[A-Z].*[^.!?\s] *\n[a-z]", text.strip()))


def _unescaped(quoted: str) -> str:
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(quoted)
        except (ValueError, SyntaxError):
            continue
    return quoted[1:-1]
