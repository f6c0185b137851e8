"""The loss of one batch: the words' own, and the terms that attentions ask for."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from attncli.api import Attended, pack, unpack
from attncli.data.batches import Text
from attncli.data.text import PAD
from attncli.model.network import Network

_BASELINE_DECAY = 0.9


class Objective(nn.Module):
    baseline: Tensor  # for REINFORCE: each word's running log-likelihood, which an attention must beat

    def __init__(self, network: Network, label_smoothing: float = 0.0) -> None:
        super().__init__()
        self.captioner = network.captioner
        self.vision = network.vision if network.vision.learns else None
        self.label_smoothing = label_smoothing
        self.temperature = 1.0
        words = len(network.vocabulary)
        self.register_buffer("baseline", torch.full((words,), -math.log(words)))

    def forward(
        self, inputs: Tensor, text: Text, weights: Tensor | None = None, own_words: Tensor | None = None
    ) -> Tensor:
        """The summed loss. `weights` [B,P] scale each word's; `own_words` is scheduled sampling's rate."""
        features = self.vision(inputs) if self.vision else inputs
        if own_words is not None:
            text = self._with_own_words(features, text, own_words)
        logits, reads = self.captioner(features, text)
        if self.temperature != 1:
            logits = logits.float() / self.temperature

        def real(x: Tensor) -> Tensor:
            return x.flatten().index_select(0, text.real)

        targets = real(text.targets)
        counted = (targets != PAD).float()
        losses, log_likelihood = _SmoothedLoss.apply(logits, targets, self.label_smoothing)
        if weights is not None:
            losses = losses * real(weights)
        if any(read.log_prob is not None for read in reads):
            advantage = self._advantage(log_likelihood, targets, counted)
        for read in reads:
            if read.log_prob is not None:
                losses = losses - advantage * real(read.log_prob)
            if read.penalty is not None:
                losses = losses + real(read.penalty)
        return (losses * counted).sum() + sum(_coverage(read, text) for read in reads if read.coverage)

    @torch.no_grad()
    def _advantage(self, reward: Tensor, targets: Tensor, counted: Tensor) -> Tensor:
        advantage = (reward - self.baseline[targets]) * counted
        sums, counts = (
            torch.zeros_like(self.baseline).index_add_(0, targets, x) for x in (advantage, counted)
        )
        self.baseline += (1 - _BASELINE_DECAY) * sums / counts.clamp(min=1)
        return advantage

    @torch.no_grad()
    def _with_own_words(self, features: Tensor, text: Text, rate: Tensor) -> Text:
        """Scheduled sampling in two passes, so that a parallel decoder stays parallel."""
        logits, _ = self.captioner(features, text)
        torch.clear_autocast_cache()  # its weights were converted without a gradient
        guesses = text.targets.flatten().scatter(0, text.real, logits.argmax(-1)).view_as(text.targets)
        previous = pack(F.pad(unpack(guesses, text.lanes), (1, -1)), text.lanes)
        swap = (torch.rand(previous.shape, device=previous.device) < rate) & (previous != PAD)
        return replace(text, words=torch.where(swap, previous, text.words))


class _SmoothedLoss(torch.autograd.Function):
    """Cross-entropy with label smoothing, and the plain log-likelihood, in few passes over [M,V]."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
        log_probs = logits.log_softmax(-1, dtype=torch.float32)
        log_likelihood = log_probs.gather(1, targets[:, None])[:, 0]
        ctx.save_for_backward(log_probs, targets)
        ctx.smoothing = smoothing
        ctx.mark_non_differentiable(log_likelihood)
        return -(1 - smoothing) * log_likelihood - smoothing * log_probs.mean(-1), log_likelihood

    @staticmethod
    def backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor, None, None]:
        log_probs, targets = ctx.saved_tensors
        grad = grad[:, None]
        result = log_probs.exp().sub_(ctx.smoothing / log_probs.size(1)).mul_(grad)
        return result.scatter_add_(1, targets[:, None], (ctx.smoothing - 1) * grad), None, None


def _coverage(read: Attended, text: Text) -> Tensor:
    """The doubly stochastic penalty: each cell should get a total of 1 from each caption's real words."""
    real = unpack(text.targets, text.lanes) != PAD
    totals = (unpack(read.weights, text.lanes) * real[..., None]).sum(2)
    return read.coverage * ((1 - totals).square().sum(-1) * real[..., 0]).sum()
