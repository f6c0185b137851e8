"""Paths that another program writes to us, one a line."""

import codecs
import io
import os
from collections.abc import Iterator
from pathlib import Path

from attncli.base.errors import UserError

_READ_BYTES = 2**16
_LONGEST_LINE = 2**15


def arrivals(stream: io.BufferedIOBase) -> Iterator[list[Path]]:
    """As many as have come, and at once: a lone path never waits for a batch to fill."""
    unfinished = b""
    while more := stream.read1(_READ_BYTES):
        *lines, unfinished = (unfinished + more).split(b"\n")
        if b"\0" in more or len(unfinished) > _LONGEST_LINE:
            raise UserError("Standard input must hold pictures' paths, one a line, in UTF-8.")
        yield _paths(lines)
    yield _paths([unfinished])


def _paths(lines: list[bytes]) -> list[Path]:
    names = (line.removeprefix(codecs.BOM_UTF8).rstrip(b"\r") for line in lines)
    return [Path(os.fsdecode(name)) for name in names if name.strip()]
