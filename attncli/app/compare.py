"""Scoring several models on the same pictures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from attncli.app.captions import Caption
from attncli.app.comparison import Comparison, Contender, Entry
from attncli.app.held_out import pictures_to_score
from attncli.app.predict import Predictor
from attncli.app.recipes import by_recipe, run_names
from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.errors import UserError
from attncli.data.corpus import Corpus, Item
from attncli.data.truths import truths_of
from attncli.scoring.metrics import Names, choose_metrics, labels_of
from attncli.scoring.scores import References, warn_if_constant
from attncli.scoring.texts import ScoredText
from attncli.search.searcher import search_settings
from attncli.store import runs

_SAMPLES = 6  # pictures that the report shows
_DEFAULT_COLUMNS = ("bleu4", "cider")


class _Answers(NamedTuple):
    """What one model said."""

    captions: list[str]
    pointing: dict[str, float]
    samples: list[Caption]
    parameters: int
    history: list[dict[str, Any]]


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
        answers = {folder: self._answers(folder, corpus, runtime) for folder in folders}
        references = References(truths_of(corpus.items, ScoredText), self._meters)  # less the damaged ones
        entries = {
            folder: self._entry(name, answers[folder], references)
            for folder, name in run_names(folders).items()
        }
        recipes = by_recipe(list(entries))
        contenders = [Contender(name, [entries[run] for run in group]) for name, group in recipes.items()]
        contenders.sort(key=self._merit, reverse=True)
        labels, constant = labels_of(self._meters), references.best_constant()
        return Comparison(contenders, self._columns, labels, split, _samples(corpus), constant)

    def _answers(self, folder: Path, corpus: Corpus, runtime: Runtime) -> _Answers:
        predictor = Predictor([folder], runtime)
        how = search_settings(predictor.models[0], **self._decoding)
        captions, pointing = predictor.answers(corpus, how, self._regions)
        samples = list(predictor.stream([item.image for item in _samples(corpus)], **self._decoding))
        return _Answers(captions, pointing, samples, predictor.models[0].size, runs.Run(folder).history)

    def _entry(self, name: str, answers: _Answers, references: References) -> Entry:
        scores = references.score(answers.captions)
        summary = scores.summary() | answers.pointing
        warn_if_constant(summary, name)
        if undefined := [key for key in self._columns if summary[key] is None]:
            raise UserError(f"The score {undefined[0]} is undefined for {name}. Choose other --metrics.")
        resampled = {key: scores.resampled(key) for key in self._columns}
        return Entry(name, summary, resampled, answers.parameters, answers.history, answers.samples)

    def _merit(self, contender: Contender) -> float:
        ranking = self._columns[-1]
        sign = next(meter.sign for meter in self._meters if ranking in meter.labels)
        return sign * contender.estimate(ranking).mean


def _samples(corpus: Corpus) -> list[Item]:
    return corpus.items[:: max(1, len(corpus.items) // _SAMPLES)][:_SAMPLES]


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
