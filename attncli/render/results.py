"""Each picture's caption and scores as the content of a file."""

import json
from collections.abc import Sequence
from typing import Any

from attncli.render.tables import csv_line

Records = Sequence[dict[str, Any]]  # with the same keys


def _coco(records: Records) -> str:
    """In ASCII, as pycocotools opens a file in the system's own encoding."""
    return "[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n"


def _jsonl(records: Records) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def _csv(records: Records) -> str:
    rows = [["" if value is None else value for value in record.values()] for record in records]
    return "".join(csv_line(row) + "\n" for row in (records[0], *rows))


FORMATS = {".json": _coco, ".jsonl": _jsonl, ".csv": _csv}
