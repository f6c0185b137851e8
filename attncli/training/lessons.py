"""What an epoch is made of: batches of captioned pictures, and perhaps of captions alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from attncli.data.batches import Row, make_rows, plan_epoch
from attncli.features.feeds import TrainingFeed
from attncli.text.vocabulary import Vocabulary
from attncli.training.examples import Examples


class Lesson(NamedTuple):
    """Examples whose inputs come from one feed, and so can share a batch."""

    examples: Examples
    feed: TrainingFeed
    rows: list[Row]
    passes: int = 1  # in each epoch

    @classmethod
    def of(cls, examples: Examples, feed: TrainingFeed, vocabulary: Vocabulary) -> "Lesson":
        return cls(examples, feed, make_rows(map(vocabulary.encode, item) for item in examples.tokens))

    def well_described(self) -> "Lesson":
        """Only the examples with several captions, if there are any. A reward needs them to agree."""
        return self._replace(rows=[row for row in self.rows if len(row.captions) >= 3] or self.rows)


class Batch(NamedTuple):
    lesson: Lesson
    rows: Sequence[Row]


def plan_batches(lessons: Sequence[Lesson], batch_size: int, seed: int, epoch: int) -> list[Batch]:
    batches = [
        Batch(lesson, rows)
        for lesson in lessons
        for number in range(lesson.passes)
        for rows in plan_epoch(lesson.rows, batch_size, seed, epoch * lesson.passes + number)
    ]
    if len(lessons) == 1:
        return batches
    return [batches[index] for index in np.random.default_rng([seed, epoch]).permutation(len(batches))]
