"""Several models on the same pictures, with intervals that tell a win from noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from attncli.app.captions import Caption
from attncli.app.evaluate import Evaluation
from attncli.app.held_out import pictures_to_score
from attncli.app.predict import Predictor
from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.errors import UserError
from attncli.data.corpus import Corpus, Item
from attncli.render import pages
from attncli.render.curves import learning_curves
from attncli.render.tables import Cell, Interval, Table
from attncli.scoring.scores import LABELS, headline, warn_if_constant
from attncli.search.searcher import search_settings
from attncli.store import runs
from attncli.text.pieces import tidy

_SAMPLES = 6  # pictures that the report shows


@dataclass
class Contender:
    name: str
    scores: dict[str, Any]
    resampled: dict[str, np.ndarray]
    parameters: int
    history: list[dict[str, Any]]
    captions: list[Caption]  # of the sample pictures


@dataclass
class Comparison:
    contenders: list[Contender]  # best CIDEr first
    split: str
    samples: list[Item]
    constant: dict[str, Any]  # the best constant caption, and its scores

    @property
    def note(self) -> str:
        return (
            f"{self.constant['images']:,} {self.split} images. Ranges are 95% bootstrap intervals over them, "
            "paired for the gap to the best; they leave out the noise between seeds. The best constant "
            f"caption gets {headline(self.constant)}."
        )

    def table(self) -> Table:
        rows = [self._row(contender) for contender in self.contenders]
        return [list(rows[0]), *(list(row.values()) for row in rows)]

    def report(self, failures: Mapping[str, str]) -> str:
        """One HTML page: the table, learning curves, and each model on the same pictures."""
        samples = []
        for index, item in enumerate(self.samples):
            captions = {each.name: each.captions[index] for each in self.contenders}
            scenes = [{name: c.scene(raw=raw) for name, c in captions.items()} for raw in (False, True)]
            samples.append(pages.Sample(item.id, tidy(item.captions[0]), scenes))
        curves = learning_curves({each.name: each.history for each in self.contenders})
        return pages.report(self.table(), self.note, failures, curves, samples)

    def _row(self, contender: Contender) -> dict[str, Cell]:
        best, scores = self.contenders[0], contender.scores
        gaps = contender.resampled["cider"] - best.resampled["cider"]
        gap = _with_interval(scores["cider"] - best.scores["cider"], gaps)
        row: dict[str, Cell] = {"Model": contender.name}
        for name, samples in contender.resampled.items():
            row[LABELS[name]] = _with_interval(scores[name], samples)
        row["CIDEr-D gap"] = gap
        row["Verdict"] = "best" if contender is best else "worse" if gap.high < 0 else "within noise"
        for name in ["exact_match", "pointing", "pointing_raw"] if "pointing" in scores else ["distinct"]:
            row[LABELS[name]] = round(scores[name], 1)
        row["Weights (M)"] = round(contender.parameters / 1e6, 2)
        row["Training (s)"] = round(contender.history[-1].get("seconds", 0)) if contender.history else ""
        return row


def compare(
    folders: Sequence[Path], split: str, regions: Path | None = None, device: str = "auto", **data: Any
) -> Comparison:
    runtime, corpus = Runtime.choose(device), _common_pictures(folders, split, data)
    names = [folder.name for folder in folders]
    contenders = []
    for folder in folders:
        predictor = Predictor([folder], runtime)
        result = predictor.score(corpus, search_settings(predictor.models[0]), regions)
        samples = corpus.items[:: max(1, len(corpus.items) // _SAMPLES)][:_SAMPLES]
        name = folder.name if names.count(folder.name) == 1 else str(folder)
        contenders.append(_contender(name, predictor, result, samples))
    contenders.sort(key=lambda contender: -contender.scores["cider"])
    return Comparison(contenders, split, samples, result.references.best_constant())


def _common_pictures(folders: Sequence[Path], split: str, data: dict[str, Any]) -> Corpus:
    """A model that has no data of its own, such as the starter, is scored on the others'."""
    first, *others = [folder for folder in folders if (folder / runs.CONFIG).exists()] or folders
    corpus = pictures_to_score([first], split, data)
    for folder in others:
        with terminal.hushed():
            if pictures_to_score([folder], split, data).fingerprint() != corpus.fingerprint():
                raise UserError(
                    f"{first} and {folder} have different {split} data, so their scores do not compare."
                )
    if len(corpus.items) < 2:
        raise UserError(f"The {split} split has one picture, on which CIDEr-D is undefined. Add more data.")
    return corpus


def _contender(name: str, predictor: Predictor, result: Evaluation, samples: Sequence[Item]) -> Contender:
    scores = result.scores.summary() | result.pointing
    warn_if_constant(scores, name)
    return Contender(
        name,
        scores,
        {metric: result.scores.resampled(metric) for metric in ("bleu4", "cider")},
        predictor.models[0].size,
        runs.Run(predictor.folders[0]).history,
        list(predictor.stream([item.image for item in samples])),
    )


def _with_interval(value: float, samples: np.ndarray) -> Interval:
    return Interval(*np.round([value, *np.percentile(samples, [2.5, 97.5])], 1).tolist())
