import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from attn_plugins.metrics._annotations import Annotations
from attn_plugins.metrics._objects import named_in
from attncli.api import Metric, Text, Truth, UserError, warn


class CHAIR(Metric):
    """CHAIR (Rohrbach et al.): how often captions name one of COCO's 80 objects that is not there.

    CHAIR-i is the share of the objects named, and CHAIR-s that of the captions; lower is better.
    The synonyms are our own, so the figures are near, not equal, to published ones.

    objects: COCO's instances_*.json, or a TSV file of each picture's name or number and its classes.
    references: as in the paper, an object that a true caption names is there too.
    """

    labels = {"chair_i": "CHAIR-i", "chair_s": "CHAIR-s"}
    lower_is_better = True

    def __init__(self, *, objects: Path | None = None, references: bool = True):
        if objects is None:
            raise UserError(
                "The metric 'chair' needs each picture's objects. Add -o metric.objects=FILE, with COCO's "
                "instances_*.json or a TSV file; see `attn plugins chair`."
            )
        self._file, self._annotations, self._references = objects, Annotations(objects), references

    def prepare(self, truths: Sequence[Truth]) -> None:
        unknown = [truth.name for truth in truths if self._annotations.of(truth.name) is None]
        if len(unknown) == len(truths):
            raise UserError(f"{self._file} has the objects of none of these pictures, such as {unknown[0]}.")
        if unknown:
            warn(
                f"CHAIR leaves out {len(unknown):,} of {len(truths):,} pictures, which {self._file.name} "
                f"does not have, such as {unknown[0]}."
            )

    def measure(self, truth: Truth, captions: Sequence[Text]) -> list[list[int]]:
        """The absent objects that a caption names, of all; and whether it names any, of 1."""
        there = self._annotations.of(truth.name)
        if there is None:
            return [[0, 0, 0, 0] for _ in captions]
        if self._references:
            there = there.union(*(named_in(reference.words) for reference in truth.captions))
        rows = []
        for caption in captions:
            named = named_in(caption.words)
            absent = sum(kind not in there for kind in named)
            rows.append([absent, len(named), absent > 0, 1])
        return rows

    def summarise(self, means: np.ndarray) -> list[float]:
        absent, named, wrong, known = means
        return [absent / named if named else math.nan, wrong / known if known else math.nan]
