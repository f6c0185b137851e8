from collections.abc import Sequence

from attncli.api import Metric, Text, Truth


class ExactMatch(Metric):
    """Captions that equal a true one, but for spacing, the first capital and the final stop."""

    labels = {"exact_match": "Exact match"}

    def measure(self, truth: Truth, captions: Sequence[Text]) -> list[bool]:
        references = {reference.plain for reference in truth.captions}
        return [caption.plain in references for caption in captions]
