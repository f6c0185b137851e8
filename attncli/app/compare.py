"""Scoring several models on the same pictures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from attncli.app.comparison import Comparison, Contender, Entry
from attncli.app.held_out import pictures_to_score
from attncli.app.predict import Predictor
from attncli.app.recipes import by_recipe, run_names
from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.errors import UserError
from attncli.data.corpus import Corpus
from attncli.data.truths import truths_of
from attncli.scoring.metrics import Names, choose_metrics, labels_of
from attncli.scoring.scores import References, warn_if_constant
from attncli.scoring.texts import ScoredText
from attncli.search.searcher import search_settings
from attncli.store import runs

_SAMPLES = 6  # pictures that the report shows
_DEFAULT_COLUMNS = ("bleu4", "cider")


class Judge:
    """How models are scored. A mistake in the metrics is found before any is trained."""

    def __init__(
        self,
        metrics: Names | None,
        options: Mapping[str, Any],
        decoding: Mapping[str, Any],
        regions: Path | None,
    ) -> None:
        self._meters, self._decoding, self._regions = choose_metrics(metrics, options), decoding, regions
        self._columns = [meter.main for meter in self._meters] if metrics else _DEFAULT_COLUMNS

    def compare(self, folders: Sequence[Path], split: str, device: str = "auto", **data: Any) -> Comparison:
        runtime, corpus = Runtime.choose(device), _common_pictures(folders, split, data)
        entries, references = {}, None
        for folder, name in run_names(folders).items():
            predictor = Predictor([folder], runtime)
            how = search_settings(predictor.models[0], **self._decoding)
            captions, pointing = predictor.answers(corpus, how, self._regions)
            # Only now are the damaged pictures known.
            references = references or References(truths_of(corpus.items, ScoredText), self._meters)
            samples = corpus.items[:: max(1, len(corpus.items) // _SAMPLES)][:_SAMPLES]
            scores = references.score(captions)
            entries[folder] = Entry(
                name,
                self._checked(scores.summary(), name) | pointing,
                {key: scores.resampled(key) for key in self._columns},
                predictor.models[0].size,
                runs.Run(folder).history,
                list(predictor.stream([item.image for item in samples], **self._decoding)),
            )
        assert references, "there is at least one model"
        recipes = by_recipe(list(entries))
        contenders = [Contender(name, [entries[run] for run in group]) for name, group in recipes.items()]
        contenders.sort(key=self._merit, reverse=True)
        labels, constant = labels_of(self._meters), references.best_constant()
        return Comparison(contenders, self._columns, labels, split, samples, constant)

    def _checked(self, summary: dict[str, Any], name: str) -> dict[str, Any]:
        warn_if_constant(summary, name)
        if undefined := [key for key in self._columns if summary[key] is None]:
            raise UserError(f"The score {undefined[0]} is undefined for {name}. Choose other --metrics.")
        return summary

    def _merit(self, contender: Contender) -> float:
        ranking = self._columns[-1]
        sign = next(meter.sign for meter in self._meters if ranking in meter.labels)
        return sign * contender.estimate(ranking).mean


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
