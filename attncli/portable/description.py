"""What an exported file says about itself. Reading it needs no torch."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

from attncli.base.encoders import Preprocessing
from attncli.text.tokenizers import Tokenizer, build_tokenizer, describe_tokenizer
from attncli.text.vocabulary import RESERVED, Vocabulary

FORMAT = 1
INPUT = "pixels"
OUTPUTS = ("words", "score", "attention", "confidence")


class Description(NamedTuple):
    preprocessing: Preprocessing
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    search: dict[str, Any]
    has_confidence: bool

    def metadata(self) -> dict[str, str]:
        """Each value is JSON."""
        values = {
            "attn_format": FORMAT,
            "preprocessing": asdict(self.preprocessing),
            "tokenizer": describe_tokenizer(self.tokenizer),
            "vocabulary": self.vocabulary.tokens,
            "search": self.search,
            "has_confidence": self.has_confidence,
        }
        return {key: json.dumps(value) for key, value in values.items()}

    @classmethod
    def read(cls, metadata: Mapping[str, str]) -> "Description":
        return cls(
            Preprocessing(**json.loads(metadata["preprocessing"])),
            build_tokenizer(**json.loads(metadata["tokenizer"])),
            Vocabulary(json.loads(metadata["vocabulary"])[len(RESERVED) :]),
            json.loads(metadata["search"]),
            json.loads(metadata["has_confidence"]),
        )
