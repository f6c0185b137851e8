"""Feeding a model a caption, and noting how likely it finds each token and where it looks."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from attncli.base.devices import Runtime
from attncli.model.captioner import Captioner
from attncli.model.packed import PackedCaptions
from attncli.text.vocabulary import PAD


class Reading(NamedTuple):
    probabilities: np.ndarray  # [T]
    attention: np.ndarray  # [T,layers,heads,h,w]


@torch.no_grad()
def read(model: Captioner, features: Tensor, captions: list[list[int]], runtime: Runtime) -> list[Reading]:
    """One caption of T tokens for each image of features [B,h,w,C]."""
    packed = PackedCaptions.padded([[caption] for caption in captions]).to(runtime)
    with runtime.compute():
        logits, reads = model.eval()(features, packed)
    logits[:, PAD] = -torch.inf
    chosen = logits.float().softmax(-1).gather(1, packed.targets.view(-1, 1))
    probabilities = chosen.view_as(packed.targets).cpu().numpy()
    layers = [each.weights[:, :, None] if each.heads is None else each.heads for each in reads]
    attention = torch.stack(layers, 2).float().unflatten(-1, features.shape[1:3]).cpu().numpy()
    return [Reading(probabilities[b, : len(ids)], attention[b, : len(ids)]) for b, ids in enumerate(captions)]
