"""A decoder plugin between a token embedding and an output layer."""

import math

import torch
from torch import Tensor, nn

from attncli.api import Attended, Decoder
from attncli.model.dropout import ByteDropout
from attncli.model.packed import PackedCaptions
from attncli.registry import PluginSpec


class LanguageModel(nn.Module):
    def __init__(self, attention: PluginSpec, decoder: PluginSpec, width: int, tokens: int) -> None:
        super().__init__()
        self.attention_spec, self.decoder_spec, self.width = attention, decoder, width
        self.embedding = nn.Parameter(torch.randn(tokens, width) / math.sqrt(width))  # also the output layer
        self.bias = nn.Parameter(torch.zeros(tokens))
        self.dropout = ByteDropout(0.0)  # training sets its rate
        self.decoder: Decoder = decoder.build(width, lambda: attention.build(width))

    def embed(self, tokens: Tensor) -> Tensor:
        """Token numbers [...] to the decoder's input [...,X]."""
        vectors = nn.functional.embedding(tokens, self.embedding) * math.sqrt(self.width)
        return self.decoder.before(self.dropout(vectors))

    def logits(self, hidden: Tensor) -> Tensor:
        """The decoder's output [...,H] to scores for the next token [...,V]."""
        vectors = self.decoder.after(self.dropout(hidden))
        return nn.functional.linear(self.dropout(vectors), self.embedding, self.bias)

    def forward(self, cells: Tensor, captions: PackedCaptions) -> tuple[Tensor, list[Attended]]:
        """Teacher forcing on cells [B,h,w,D]: logits [M,V], and each attention's reads with Q = P."""
        hidden, reads = self.decoder(self.embed(captions.tokens), cells, captions.lanes)
        return self.logits(captions.pick_real(hidden)), reads
