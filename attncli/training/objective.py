"""The loss of one batch: the tokens' own, and the terms that attentions ask for."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from attncli.api import Attended, pack, unpack
from attncli.model.captioner import Captioner
from attncli.model.packed import PackedCaptions
from attncli.text.vocabulary import PAD

_BASELINE_DECAY = 0.9


class Objective(nn.Module):
    baseline: Tensor  # for REINFORCE: each token's running log-likelihood, which an attention must beat

    def __init__(self, model: Captioner, label_smoothing: float = 0.0, temperature: float = 1.0) -> None:
        super().__init__()
        self.model, self.label_smoothing, self.temperature = model, label_smoothing, temperature
        self.takes_pixels = model.vision.learns
        tokens = len(model.vocabulary)
        self.register_buffer("baseline", torch.full((tokens,), -math.log(tokens)))

    def forward(
        self,
        inputs: Tensor,
        captions: PackedCaptions,
        weights: Tensor | None = None,
        guess_rate: Tensor | None = None,
    ) -> Tensor:
        """The summed loss. `weights` [B,P] scale each token's; `guess_rate` is scheduled sampling's."""
        features = self.model.vision(inputs) if self.takes_pixels else inputs
        if guess_rate is not None:
            captions = self._with_guesses(features, captions, guess_rate)
        logits, reads = self.model(features, captions)
        if self.temperature != 1:
            logits = logits.float() / self.temperature

        targets = captions.pick_real(captions.targets)
        counted = (targets != PAD).float()
        losses, log_likelihood = _SmoothedLoss.apply(logits, targets, self.label_smoothing)
        if weights is not None:
            losses = losses * captions.pick_real(weights)
        if any(read.log_prob is not None for read in reads):
            advantage = self._advantage(log_likelihood, targets, counted)
        for read in reads:
            if read.log_prob is not None:
                losses = losses - advantage * captions.pick_real(read.log_prob)
            if read.penalty is not None:
                losses = losses + captions.pick_real(read.penalty)
        return (losses * counted).sum() + sum(_coverage(read, captions) for read in reads if read.coverage)

    @torch.no_grad()
    def _advantage(self, reward: Tensor, targets: Tensor, counted: Tensor) -> Tensor:
        advantage = (reward - self.baseline[targets]) * counted
        sums = torch.zeros_like(self.baseline).index_add_(0, targets, advantage)
        counts = torch.zeros_like(self.baseline).index_add_(0, targets, counted)
        self.baseline += (1 - _BASELINE_DECAY) * sums / counts.clamp(min=1)
        return advantage

    @torch.no_grad()
    def _with_guesses(self, features: Tensor, captions: PackedCaptions, rate: Tensor) -> PackedCaptions:
        """Scheduled sampling in two passes, so that a parallel decoder stays parallel."""
        logits, _ = self.model(features, captions)
        torch.clear_autocast_cache()  # its weights were converted without a gradient
        targets, lanes = captions.targets, captions.lanes
        guesses = targets.flatten().scatter(0, captions.real, logits.argmax(-1)).view_as(targets)
        previous = pack(F.pad(unpack(guesses, lanes), (1, -1)), lanes)  # each moved one step later
        swap = (torch.rand(previous.shape, device=previous.device) < rate) & (previous != PAD)
        return replace(captions, tokens=torch.where(swap, previous, captions.tokens))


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
        """The probabilities less the smoothed target."""
        log_probs, targets = ctx.saved_tensors
        grad = grad[:, None]
        result = log_probs.exp().sub_(ctx.smoothing / log_probs.size(1)).mul_(grad)
        return result.scatter_add_(1, targets[:, None], (ctx.smoothing - 1) * grad), None, None


def _coverage(read: Attended, captions: PackedCaptions) -> Tensor:
    """The doubly stochastic penalty: each cell should get a total of 1 from each caption's real tokens."""
    real = unpack(captions.targets, captions.lanes) != PAD
    totals = (unpack(read.weights, captions.lanes) * real[..., None]).sum(2)
    return read.coverage * ((1 - totals).square().sum(-1) * real[..., 0]).sum()
