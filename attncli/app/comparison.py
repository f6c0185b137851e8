"""Several recipes' scores as a table and a report, with intervals that tell a win from noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Any

import numpy as np

from attncli.app.captions import Caption
from attncli.data.corpus import Item
from attncli.render import pages
from attncli.render.curves import learning_curves
from attncli.render.tables import Cell, Interval, Spread, Table
from attncli.scoring.gaps import Estimate, gap_between
from attncli.scoring.scores import shown
from attncli.text.pieces import tidy


@dataclass
class Entry:
    """One run."""

    name: str
    scores: dict[str, Any]
    resampled: dict[str, np.ndarray]
    parameters: int
    history: list[dict[str, Any]]
    captions: list[Caption]  # of the sample pictures


@dataclass
class Contender:
    """One recipe, with a run for each seed."""

    name: str
    entries: list[Entry]

    def estimate(self, key: str) -> Estimate:
        by_seed = np.array([entry.scores[key] for entry in self.entries], float)
        return Estimate(by_seed, np.mean([entry.resampled[key] for entry in self.entries], 0))


@dataclass
class Comparison:
    contenders: list[Contender]  # best first
    columns: Sequence[str]  # the keys of the scores that get intervals; the last one ranks
    labels: Mapping[str, str]
    split: str
    samples: list[Item]
    constant: dict[str, Any]  # the best constant caption, and its scores

    @property
    def note(self) -> str:
        constant = ", ".join(f"{self.labels[key]} {shown(self.constant[key])}" for key in self.columns)
        ranges = (
            "Scores are the mean ± the standard deviation over seeds. A gap's range is a 95% interval over "
            "the images and, where both models have several seeds, the noise between those."
            if self._has_seeds
            else "Ranges are 95% bootstrap intervals over them, paired for the gap to the best. They leave "
            "out the noise between seeds, so no model is called worse; for that, compare several seeds."
        )
        images = f"{self.constant['images']:,} {self.split} images"
        return f"{images}. {ranges} The best constant caption gets {constant}."

    def table(self) -> Table:
        rows = [self._row(contender) for contender in self.contenders]
        return [list(rows[0]), *(list(row.values()) for row in rows)]

    def report(self, failures: Mapping[str, str]) -> str:
        """One HTML page: the table, every run's learning curves, and each recipe on the same pictures."""
        samples = []
        for index, item in enumerate(self.samples):
            captions = {each.entries[0].name: each.entries[0].captions[index] for each in self.contenders}
            scenes = [{name: c.scene(raw=raw) for name, c in captions.items()} for raw in (False, True)]
            samples.append(pages.Sample(item.id, tidy(item.captions[0]), scenes))
        curves = learning_curves(
            {each.name: [run.history for run in each.entries] for each in self.contenders}
        )
        return pages.report(self.table(), self.note, failures, curves, samples)

    @property
    def _has_seeds(self) -> bool:
        return any(len(contender.entries) > 1 for contender in self.contenders)

    def _row(self, contender: Contender) -> dict[str, Cell]:
        best, ranking, entries = self.contenders[0], self.columns[-1], contender.entries
        row: dict[str, Cell] = {"Model": contender.name}
        if self._has_seeds:
            row["Seeds"] = len(entries)
        for key in self.columns:
            row[self.labels[key]] = self._cell(contender.estimate(key))
        gap = gap_between(contender.estimate(ranking), best.estimate(ranking))
        interval = (
            Interval(0.0, 0.0, 0.0) if contender is best else Interval.rounded(gap.value, gap.low, gap.high)
        )
        row[f"{self.labels[ranking]} gap"] = interval
        row["Verdict"] = "best" if contender is best else gap.verdict
        for key in self._plain_columns(entries[0].scores):
            row[self.labels[key]] = round(mean(entry.scores[key] for entry in entries), 1)
        row["Weights (M)"] = round(entries[0].parameters / 1e6, 2)
        seconds = [entry.history[-1].get("seconds", 0) for entry in entries if entry.history]
        row["Training (s)"] = round(mean(seconds)) if seconds else ""
        return row

    def _plain_columns(self, scores: Mapping[str, Any]) -> list[str]:
        """The scores that are shown with no interval."""
        wanted = ["exact_match", "pointing", "pointing_raw"] if "pointing" in scores else ["distinct"]
        return [key for key in wanted if key in scores and key not in self.columns]

    def _cell(self, estimate: Estimate) -> Cell:
        if self._has_seeds:
            return Spread(round(estimate.mean, 1), estimate.deviation and round(estimate.deviation, 1))
        return Interval.rounded(estimate.mean, *estimate.range)
