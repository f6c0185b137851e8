"""A decoder plugin between a token embedding and an output layer: learnt ones, or a pretrained model's."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from attncli.api import Attended, Attention, Decoder, Pretrained
from attncli.base.dropout import ByteDropout
from attncli.base.errors import UserError
from attncli.model.packed import PackedCaptions
from attncli.registry import PluginSpec
from attncli.text.subwords import Subwords
from attncli.text.vocabulary import PAD, RESERVED, UNKNOWN, Vocabulary


class LanguageModel(nn.Module):
    attention_spec: PluginSpec
    decoder_spec: PluginSpec
    decoder: Decoder

    @property
    def width(self) -> int:
        return self.decoder.width

    def embed(self, tokens: Tensor) -> Tensor:
        """Token numbers [...] to the decoder's input [...,X]."""
        raise NotImplementedError

    def logits(self, hidden: Tensor) -> Tensor:
        """The decoder's output [...,H] to scores for the next token [...,V]."""
        raise NotImplementedError

    def set_dropout(self, rate: float) -> None:
        """A pretrained model takes none."""

    def convert_frozen(self, dtype: torch.dtype) -> None:
        """Autocast would convert the frozen matrices again at every step."""

    def own_tensors(self) -> dict[str, Tensor]:
        """What a saved model must hold."""
        return self.state_dict()

    def forward(self, cells: Tensor, captions: PackedCaptions) -> tuple[Tensor, list[Attended]]:
        """Teacher forcing on cells [B,h,w,D]: logits [M,V], and each attention's reads with Q = P."""
        hidden, reads = self.decoder(self.embed(captions.tokens), cells, captions.lanes)
        return self.logits(captions.pick_real(hidden)), reads


def language_model(
    attention: PluginSpec, decoder: PluginSpec, width: int, vocabulary: Vocabulary
) -> LanguageModel:
    embedding = torch.randn(len(vocabulary), width) / math.sqrt(width)  # drawn first, as stored runs did
    built = build_decoder(attention, decoder, width)
    model: LanguageModel
    if built.pretrained_words:
        decoder = replace(decoder, options=decoder.options | built.pretrained_words.options)
        model = _Borrowed(built, built.pretrained_words, vocabulary)
    else:
        model = _Learnt(built, embedding)
    model.attention_spec, model.decoder_spec = attention, decoder
    return model


def build_decoder(attention: PluginSpec, decoder: PluginSpec, width: int) -> Decoder:
    built: Decoder = decoder.build(width, lambda: attention.build(width))
    remembers = any(isinstance(part, Attention) and part.remembers for part in built.modules())
    if remembers and not built.carries_state:
        raise UserError(
            f"The attention '{attention.name}' remembers earlier steps, and the decoder '{decoder.name}' "
            "carries no such state. Choose another of either, or see `carries_state` in docs/plugins.md."
        )
    return built


class _Learnt(LanguageModel):
    """The embedding is also the output layer."""

    def __init__(self, decoder: Decoder, embedding: Tensor) -> None:
        super().__init__()
        self.embedding, self.bias = nn.Parameter(embedding), nn.Parameter(torch.zeros(len(embedding)))
        self.decoder, self.dropout = decoder, ByteDropout(0.0)

    def embed(self, tokens: Tensor) -> Tensor:
        return self.decoder.before(self.dropout(F.embedding(tokens, self.embedding) * math.sqrt(self.width)))

    def logits(self, hidden: Tensor) -> Tensor:
        return F.linear(self.dropout(self.decoder.after(self.dropout(hidden))), self.embedding, self.bias)

    def set_dropout(self, rate: float) -> None:
        self.dropout.p = rate


class _Borrowed(LanguageModel):
    """The rows of a pretrained embedding and output layer for the tokens of the training captions."""

    def __init__(self, decoder: Decoder, pretrained: Pretrained, vocabulary: Vocabulary) -> None:
        super().__init__()
        number = Subwords(pretrained.tokenizer).number
        rows = [pretrained.end] * len(RESERVED) + [number(token) for token in vocabulary.learnt]
        # Softmax ignores what all rows share, and 16-bit logits could not hold it beside their differences.
        head = pretrained.head[rows] - pretrained.head[rows].mean(0)
        embedding = pretrained.embedding[rows]
        head[[PAD, UNKNOWN]], embedding[UNKNOWN] = 0, embedding.mean(0)
        self.embedding = nn.Parameter(embedding, requires_grad=False)
        self.head = nn.Parameter(head, requires_grad=False)
        self.decoder, self.bias = decoder, nn.Parameter(torch.zeros(len(rows)))
        decoder.pretrained_words = pretrained._replace(
            embedding=self.embedding, head=self.head
        )  # frees the rest
        tensors = self.state_dict(keep_vars=True).items()
        self._frozen = {name for name, x in tensors if isinstance(x, nn.Parameter) and not x.requires_grad}

    def embed(self, tokens: Tensor) -> Tensor:
        return self.decoder.before(F.embedding(tokens, self.embedding))

    def logits(self, hidden: Tensor) -> Tensor:
        return F.linear(self.decoder.after(hidden), self.head, self.bias)

    def convert_frozen(self, dtype: torch.dtype) -> None:
        for name, parameter in self.named_parameters():
            if name in self._frozen and parameter.ndim == 2 and parameter is not self.embedding:
                parameter.data = parameter.data.to(dtype)

    def own_tensors(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in self.state_dict().items() if name not in self._frozen}
