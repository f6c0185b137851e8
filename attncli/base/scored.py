"""What a metric plugin is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PIL.Image import Image

from attncli.base.cider import Grams


class Text(str):
    """A caption as it was written. Its other forms are worked out once for all metrics."""

    @property
    def words(self) -> Sequence[str]:
        """As the COCO scorer sees them: in lower case, and without most punctuation."""
        raise NotImplementedError

    @property
    def ngrams(self) -> Grams:
        """The counts of those words' runs of 1 to 4. For a reward, the caption's end is a word too."""
        raise NotImplementedError

    @property
    def plain(self) -> str:
        """The same for two captions that differ only in spacing, the first capital and the final stop."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Truth:
    """A picture that captions are scored on. It can be a dictionary's key."""

    name: str  # its file's, or else its id
    captions: Sequence[Text]
    image: Callable[[], Image] | None  # loads it as RGB; an example of --text has none
