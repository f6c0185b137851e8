"""Several models on the same pictures, with intervals that tell a win from noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from attncli import runs
from attncli.base.devices import Runtime
from attncli.base.errors import UserError
from attncli.captions import Caption
from attncli.data.corpus import Item
from attncli.evaluation import evaluate, load_split
from attncli.inference import Model
from attncli.metrics.scores import LABELS
from attncli.render.tables import Table

_SAMPLES = 6  # pictures that the report shows


@dataclass
class Entry:
    name: str
    scores: dict[str, float]
    resampled: dict[str, np.ndarray]
    parameters: int
    history: list[dict[str, Any]]
    captions: list[Caption]


@dataclass
class Comparison:
    entries: list[Entry]  # best CIDEr first
    split: str
    samples: list[Item]

    @property
    def note(self) -> str:
        return (
            f"{self.entries[0].scores['images']:,} {self.split} images. Ranges are 95% bootstrap intervals "
            "over them, paired for the gap to the best; they leave out the noise between seeds."
        )

    def table(self, numbers: bool = False) -> Table:
        """With `numbers`, each figure has a cell of its own."""
        rows = [self._row(entry) for entry in self.entries]
        if numbers:
            ends = ("", " low", " high")
            header = [name + end for name, cell in rows[0].items() for end in ends[: len(cell)]]
            return [header, *([value for cell in row.values() for value in cell] for row in rows)]
        forms = {1: "{}", 3: "{} ({} to {})"}
        return [list(rows[0]), *([forms[len(cell)].format(*cell) for cell in row.values()] for row in rows)]

    def _row(self, entry: Entry) -> dict[str, Sequence[str | float]]:
        def ranged(value: float, samples: np.ndarray) -> list[float]:
            return np.round([value, *np.percentile(samples, [2.5, 97.5])], 1).tolist()

        best = self.entries[0]
        gap = ranged(
            entry.scores["cider"] - best.scores["cider"], entry.resampled["cider"] - best.resampled["cider"]
        )
        extras = ["exact_match", "pointing"] if "pointing" in entry.scores else ["distinct"]
        return {
            "Model": [entry.name],
            **{
                LABELS[name]: ranged(entry.scores[name], samples) for name, samples in entry.resampled.items()
            },
            "CIDEr-D gap": gap,
            "Verdict": ["best" if entry is best else "worse" if gap[2] < 0 else "within noise"],
            **{LABELS[name]: [round(entry.scores[name], 1)] for name in extras},
            "Weights (M)": [round(entry.parameters / 1e6, 2)],
            "Training (s)": [round(entry.history[-1]["seconds"]) if entry.history else ""],
        }


def compare(folders: Sequence[Path], split: str, device: str = "auto", **data: Any) -> Comparison:
    runtime = Runtime.choose(device)
    own = [folder for folder in folders if (folder / runs.CONFIG).exists()] or folders
    corpus = load_split(own[0], split, data)
    for folder in own[1:]:
        if load_split(folder, split, data).fingerprint() != corpus.fingerprint():
            raise UserError(
                f"{own[0]} and {folder} have different {split} data, so their scores do not compare."
            )
    entries = []
    for folder in folders:
        model = Model([folder], runtime)
        (network,) = model.networks
        result = evaluate([network], corpus, network.decoding(), runtime)
        samples = corpus.items[:: max(1, len(corpus.items) // _SAMPLES)][:_SAMPLES]
        entries.append(
            Entry(
                folder.name if [f.name for f in folders].count(folder.name) == 1 else str(folder),
                result.summary(),
                {name: result.scores.resampled(name) for name in ("bleu4", "cider")},
                network.size,
                runs.Run(folder).history if (folder / runs.HISTORY).exists() else [],
                [c for c in model.stream([item.image for item in samples]) if isinstance(c, Caption)],
            )
        )
    return Comparison(sorted(entries, key=lambda entry: -entry.scores["cider"]), split, samples)
