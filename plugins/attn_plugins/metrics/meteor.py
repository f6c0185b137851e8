from collections.abc import Sequence

from nltk.corpus import wordnet
from nltk.translate.meteor_score import meteor_score

from attncli.api import Metric, Text, Truth, UserError


class METEOR(Metric):
    """nltk's METEOR, which needs WordNet. It is not the METEOR 1.5 of COCO's tables, and runs far higher.

    It matches English words by their form, their stem and WordNet's synonyms.
    """

    labels = {"meteor_nltk": "METEOR (nltk)"}

    def __init__(self) -> None:
        try:
            wordnet.ensure_loaded()
        except LookupError:
            raise UserError(
                "The metric 'meteor' needs WordNet. Get it with `python -m nltk.downloader wordnet`, or set "
                "NLTK_DATA to a folder that has corpora/wordnet."
            ) from None

    def measure(self, truth: Truth, captions: Sequence[Text]) -> list[float]:
        references = [reference.words for reference in truth.captions]
        return [meteor_score(references, caption.words, wordnet=wordnet) for caption in captions]
