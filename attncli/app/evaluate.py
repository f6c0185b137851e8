"""Scoring captions: a model's, by real decoding, or any system's, from a file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from attncli.app.held_out import chosen_split, read_data
from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.errors import UserError
from attncli.base.files import write_atomically
from attncli.base.prefetch import chunks
from attncli.base.records import Note
from attncli.data.corpus import Corpus, Item
from attncli.data.matching import captions_for
from attncli.data.predictions import read_predictions
from attncli.data.truths import truths_of
from attncli.features.feeds import feed_for
from attncli.model.captioner import Captioner
from attncli.render import listing, results
from attncli.scoring.metrics import Names, choose_metrics, labels_of
from attncli.scoring.scores import References, Scores, warn_if_constant
from attncli.scoring.texts import ScoredText
from attncli.search.searcher import Searcher
from attncli.search.settings import SearchSettings
from attncli.training.reports import say_notes


class Summary(dict[str, Any]):
    """The scores by their JSON keys."""

    labels: dict[str, str]  # their headings


class Evaluation:
    """What to score and where to write it. Mistakes in either are found before any work is done."""

    def __init__(
        self, metrics: Names | None, data: dict[str, Any], out: str | os.PathLike | None, overwrite: bool
    ) -> None:
        self._out = _checked(Path(out).expanduser(), overwrite) if out else None
        self._meters = choose_metrics(metrics, data.get("options"))

    def summary(self, items: Sequence[Item], captions: Sequence[str], pointing: dict[str, float]) -> Summary:
        """The scores, and as `constant_…` what one caption for all pictures would get."""
        references = References(truths_of(items, ScoredText), self._meters)
        scores, constant = references.score(captions), references.best_constant()
        terminal.say(f"The best constant caption: {constant['caption']}")
        summary = Summary(scores.summary() | pointing)
        summary.update({f"constant_{key}": constant[key] for meter in self._meters for key in meter.labels})
        summary.labels = labels_of(self._meters)
        warn_if_constant(summary)
        if self._out:
            write_atomically(self._out, results.FORMATS[self._out.suffix.lower()](_records(items, scores)))
            terminal.say(f"Wrote {self._out}")
        return summary


def score_predictions(file: Path, split: str | None, evaluation: Evaluation, data: dict[str, Any]) -> Summary:
    if not (data.get("data") or data.get("dataset")):
        raise UserError("--predictions needs the true captions. Add --data PATH.")
    notes: list[Note] = []
    predictions = read_predictions(file, notes)
    corpus, split_seed = read_data(None, data)
    items = chosen_split(corpus, [], split, split_seed).items
    captions = captions_for(items, corpus.items, predictions, notes)
    say_notes(notes)
    return evaluation.summary(items, captions, {})


def caption_corpus(
    models: Sequence[Captioner], corpus: Corpus, how: SearchSettings, runtime: Runtime
) -> list[str]:
    """Each picture's best caption, through the feature cache. Damaged pictures leave the corpus."""
    feeds = [feed_for(model.vision, runtime) for model in models]
    for feed in feeds:
        if failures := feed.prepare(corpus.items):
            terminal.warn(*(f"Left out: {reason}" for reason in failures.values()))
            corpus.drop(failures)
    searcher = Searcher(models, how, runtime)
    batches = chunks(corpus.items, searcher.batch_size)
    features = [feed.features(model.vision, batches) for model, feed in zip(models, feeds, strict=True)]
    return searcher.best_texts(zip(*features, strict=True), len(corpus.items))


def _checked(out: Path, overwrite: bool) -> Path:
    if out.suffix.lower() not in results.FORMATS:
        raise UserError(f"--out must end in one of {', '.join(results.FORMATS)}; .json is COCO results.")
    if out.is_dir() or not out.parent.is_dir():
        raise UserError(f"Cannot write {out}: --out must be a file in a folder that exists.")
    if os.path.lexists(out) and not overwrite:
        raise UserError(f"{out} exists. Choose another --out, or add --overwrite.")
    return out


def _records(items: Sequence[Item], scores: Scores) -> list[dict[str, Any]]:
    """Where the annotations have no ids, a picture gets the one that `attn caption` would give it."""
    files = [item.image if isinstance(item.image, Path) else Path(item.id) for item in items]
    by_file, records = listing.coco_ids(files), []
    for index, (item, file) in enumerate(zip(items, files, strict=True)):
        image_id = by_file[file] if item.coco_id is None else item.coco_id
        record = {"image_id": image_id, "image": item.id, "caption": scores.captions[index]}
        own = {key: score and round(score, 4) for key, score in scores.of_picture(index).items()}
        records.append(record | own)
    return records
