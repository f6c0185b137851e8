"""The plugin contracts. With `attncli.testing`, this is all that a plugin imports from the core.

Shapes: B images, N captions or beams per image, T steps, Q queries per image, P packed words per image,
L = h·w cells, D the model's width.

A plugin's options are its constructor's keyword-only arguments, each with a default and a type:
`int`, `float`, `bool`, `str`, `Path` or a `Literal`, alone or with `| None`. A class's `former_defaults`
give the values of new options for the models that were saved without them.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from attncli.base.cider import CiderD
from attncli.base.dropout import ByteDropout
from attncli.base.encoders import HubFile, Preprocessing
from attncli.base.errors import UserError
from attncli.base.hub import download
from attncli.base.records import PICTURE_SUFFIXES, Example, Note, Problem, Region, Source
from attncli.base.scored import Text, Truth
from attncli.base.terminal import warn
from attncli.base.unpacked import Member, check_archive, unpack_once

__all__ = [
    "PICTURE_SUFFIXES", "Attended", "Attention", "ByteDropout", "CiderD", "Dataset", "Decoder", "Encoder",
    "Example", "HubFile", "Lanes", "Member", "Metric", "Note", "Precomputed", "Preprocessing", "Pretrained",
    "Problem", "Region", "Source", "State", "Text", "Truth", "UserError", "check_archive", "download", "pack",
    "unpack", "unpack_once", "warn",
]  # fmt: skip

State = tuple[Tensor, ...]  # each [B,N,...]
Lanes = Sequence[int]  # for each step, how many of an image's captions are still going; never rises


class Encoder(nn.Module):
    """Pictures to a grid of features. With `weights` it is frozen; with none it is trained from scratch."""

    channels: int
    preprocessing: Preprocessing = Preprocessing()
    weights: HubFile | Path | None = None
    # Cell i looks at pixel stride·(i + cell_offset): 0.5 after pooling or patches, 0 after padded
    # stride-2 convolutions.
    cell_offset: float = 0.5
    has_boxes: bool = False  # whether a cell ends in its left, top, right and bottom, from 0 to 1

    def forward(self, images: Tensor) -> Tensor:
        """Normalised images [B,3,H,W] to features [B,h,w,channels]."""
        raise NotImplementedError

    def load_pretrained(self, tensors: dict[str, Tensor]) -> None:
        """Take the content of the `weights` file."""
        self.load_state_dict(tensors)

    def top_layers(self) -> list[nn.Module]:
        """The layers that `--fine-tune` trains."""
        return []

    def text_encoder(self, tensors: dict[str, Tensor]) -> nn.Module | None:
        """For `--text`: from the content of the `weights` file, a module that takes N captions to [N,E].

        A caption's vector is close to the last E channels of the cells of a picture that it describes.
        """
        return None


class Precomputed(Encoder):
    """An encoder that reads features which were computed beforehand, and sees no pixels."""

    folder: Path | None = None  # of each picture's .npz file, if that is not beside it

    def read(self, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
        """One picture's arrays to features [h,w,channels], one shape for all. A ValueError refuses them."""
        raise NotImplementedError


class Attended(NamedTuple):
    """What an attention read for each query."""

    context: Tensor  # [B,Q,D]
    weights: Tensor  # [B,Q,L], not negative, summing to at most 1
    log_prob: Tensor | None = None  # [B,Q] of a sampled choice, which the core trains by REINFORCE
    penalty: Tensor | None = None  # [B,Q], added to each word's loss
    heads: Tensor | None = None  # [B,Q,heads,L], where `weights` is the mean of several maps
    coverage: float = 0.0  # the weight of the doubly stochastic penalty, which the core computes

    @staticmethod
    def join(parts: Sequence["Attended"]) -> "Attended":
        """Several results as one, along Q."""
        fields: list[Any] = [
            torch.cat(values, 1) if isinstance(values[0], Tensor) else values[0]
            for values in zip(*parts, strict=True)
        ]
        return Attended(*fields)


class Attention(nn.Module):
    """Reads an image's cells for each query. Queries never see each other."""

    # Whether a recurrent decoder asks with its state from before this step (Bahdanau) or after (Luong).
    asks: Literal["previous", "fresh"] = "previous"
    remembers: bool = False  # whether it has `first_state` and `forward_step` instead of `forward`

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def prepare(self, features: Tensor) -> Any:
        """Features [B,h,w,D] to a read-only memory, once per image. By default, the cells [B,L,D]."""
        return features.flatten(1, 2)

    def forward(self, query: Tensor, memory: Any) -> Attended:
        """Attend for queries [B,Q,D]."""
        raise NotImplementedError

    def first_state(self, memory: Any, n: int) -> State:
        """What `n` captions of each image remember before their first word."""
        return ()

    def forward_step(self, query: Tensor, memory: Any, state: State) -> tuple[Attended, State]:
        """Attend for one word of each caption [B,N,D], and give the next state."""
        return self(query, memory), state

    def forward_steps(self, queries: Tensor, memory: Any, lanes: Lanes) -> Attended:
        """For packed captions [B,P,D]: at once, or step by step if it `remembers`."""
        if not self.remembers:
            return self(queries, memory)
        state, reads = self.first_state(memory, lanes[0]), []
        for query in queries.split(list(lanes), 1):
            read, state = self.forward_step(query, memory, tuple(part[:, : query.size(1)] for part in state))
            reads.append(read)
        return Attended.join(reads)


class Pretrained(NamedTuple):
    """The words of a pretrained language model, which the core then uses instead of learning its own."""

    tokenizer: str  # the text of a tokenizer.json
    end: int  # the token that begins and ends a text
    embedding: Tensor  # [tokens,X]
    head: Tensor  # [tokens,H]
    options: dict[str, Any] = {}  # to save with the model so that it gets these very weights again


class Decoder(nn.Module):
    """Words so far to a vector for the next one. Each call of `attention()` builds a new attention."""

    carries_state: bool = False  # whether it keeps its attentions' state in its own
    pretrained_words: Pretrained | None = None  # with it, frozen parameters are not saved

    def __init__(self, width: int, attention: Callable[[], Attention]) -> None:
        super().__init__()
        self.width = width

    def start(self, features: Tensor, n: int) -> tuple[Any, State]:
        """Features [B,h,w,D] to a read-only memory and the first state of `n` captions per image."""
        raise NotImplementedError

    def step(self, x: Tensor, t: int, memory: Any, state: State) -> tuple[Tensor, State, list[Attended]]:
        """Word `t` [B,N,D] to a hidden vector [B,N,D], the next state, and what each attention read."""
        raise NotImplementedError

    def before(self, words: Tensor) -> Tensor:
        """Work on each embedded word [...,D] that needs no state. `step` gets the result as `x`."""
        return words

    def after(self, hidden: Tensor) -> Tensor:
        """Work on each hidden vector of `step` that no later step needs. The result is [...,D]."""
        return hidden

    def forward(self, x: Tensor, features: Tensor, lanes: Lanes) -> tuple[Tensor, list[Attended]]:
        """Every step of known captions, packed [B,P,...]. Override it to take them in parallel."""
        memory, state = self.start(features, lanes[0])
        hiddens, reads = [], []
        for t, word in enumerate(x.split(list(lanes), 1)):
            if t and lanes[t] < lanes[t - 1]:
                state = tuple(part[:, : lanes[t]] for part in state)
            hidden, state, attended = self.step(word, t, memory, state)
            hiddens.append(hidden)
            reads.append(attended)
        return torch.cat(hiddens, 1), [Attended.join(layer) for layer in zip(*reads, strict=True)]


def pack(padded: Tensor, lanes: Lanes) -> Tensor:
    """[B,N,T,...] to [B,P,...]: step by step, the first `lanes[t]` captions."""
    return torch.cat([step[:, :n] for step, n in zip(padded.unbind(2), lanes, strict=True)], 1)


def unpack(packed: Tensor, lanes: Lanes) -> Tensor:
    """[B,P,...] to [B,N,T,...], padded with zeros."""
    steps = packed.split(list(lanes), 1)
    inner = (0, 0) * (packed.ndim - 2)
    return torch.stack([nn.functional.pad(step, (*inner, 0, lanes[0] - step.size(1))) for step in steps], 2)


class Dataset:
    """Reads one format of captioned pictures."""

    priority: int = 0  # of the formats that recognise a path, the highest wins

    @classmethod
    def recognises(cls, path: Path) -> bool:
        """Whether this file or folder is in this format."""
        return bool(cls.caption_files(path))

    @classmethod
    def caption_files(cls, path: Path) -> list[Path]:
        """The files of captions here that this format accounts for.

        Where another format finds other ones, the user is asked which to read, whatever the priorities.
        """
        return []

    def read(self, source: Source) -> Iterable[Example | Problem | Note]:
        raise NotImplementedError


class Metric:
    """Scores captions, for tables and as a self-critical reward. Scores are shown ×100."""

    # Each score's JSON key and heading. The last one ranks models and is the reward. By default there is
    # one score, under the plugin's name.
    labels: Mapping[str, str] = {}
    lower_is_better: bool = False

    def prepare(self, truths: Sequence[Truth]) -> None:
        """See all the pictures, before any is measured."""

    def measure(self, truth: Truth, captions: Sequence[Text]) -> Sequence[float | Sequence[float]]:
        """For each caption of one picture: its score, or a row of numbers for `summarise`."""
        raise NotImplementedError

    def summarise(self, means: np.ndarray) -> Sequence[float] | np.ndarray:
        """The mean of some pictures' rows to one score for each label; NaN where it is undefined."""
        return means

    def reward(self, row: np.ndarray) -> float:
        """What one sampled caption scores. The core negates it if lower is better."""
        return self.summarise(row)[-1]
