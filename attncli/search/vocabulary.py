"""What the search has to know of each token."""

from typing import NamedTuple

import torch
from torch import Tensor

from attncli.model.captioner import Captioner
from attncli.search.settings import SearchSettings
from attncli.text.prefix import Prefix
from attncli.text.vocabulary import END, PAD


class TokenFacts(NamedTuple):
    is_word: Tensor  # [V]: it counts towards a caption's length
    may_stutter: Tensor  # [V]
    opening: Tensor  # [n]: END, and then the prefix

    @classmethod
    def of(cls, model: Captioner, how: SearchSettings, device: torch.device) -> "TokenFacts":
        is_word = torch.tensor([model.tokenizer.is_word(token) for token in model.vocabulary.tokens])
        is_word[[PAD, END]] = False
        may_stutter = torch.full_like(is_word, how.may_stutter is None or not how.no_repeat)
        may_stutter[[END, *model.vocabulary.encode(how.may_stutter or [])]] = True
        prefix = model.vocabulary.encode_any_case(Prefix.of(how.prefix, model.tokenizer).tokens)
        return cls(is_word.to(device), may_stutter.to(device), torch.tensor([END, *prefix], device=device))
