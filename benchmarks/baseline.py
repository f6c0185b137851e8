"""The yardstick: a soft-attention LSTM as a PyTorch textbook would write it."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

END = 1


class Baseline(nn.Module):
    def __init__(self, words: int, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, width)
        self.project, self.key, self.query = (nn.Linear(width, width) for _ in range(3))
        self.score, self.gate = nn.Linear(width, 1), nn.Linear(width, 1)
        self.initial = nn.Linear(width, 2 * width)
        self.cell = nn.LSTMCell(2 * width, width)
        self.output = nn.Sequential(nn.Dropout(0.3), nn.Linear(width, words))

    def start(self, features: Tensor) -> tuple[Tensor, ...]:
        cells = self.project(features.flatten(1, 2))
        return cells, self.key(cells), *self.initial(cells.mean(1)).tanh().chunk(2, -1)

    def step(self, words: Tensor, cells: Tensor, keys: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        weights = self.score((keys + self.query(h)[:, None]).tanh()).softmax(1)
        context = (weights.mT @ cells)[:, 0] * self.gate(h).sigmoid()
        return self.cell(torch.cat([self.embedding(words), context], -1), (h, c))

    def loss(self, features: Tensor, captions: list[list[int]]) -> Tensor:
        """One image [B,h,w,C] for each caption, longest first. A caption leaves the batch when it ends."""
        ids = pad_sequence([torch.tensor([END, *c, END]) for c in captions], batch_first=True).to(
            features.device
        )
        cells, keys, h, c = self.start(features)
        hiddens, targets = [], []
        for t in range(ids.size(1) - 1):
            n = sum(len(caption) >= t for caption in captions)
            if n < len(h):
                cells, keys, h, c = cells[:n], keys[:n], h[:n], c[:n]
            h, c = self.step(ids[:n, t], cells, keys, h, c)
            hiddens.append(h)
            targets.append(ids[:n, t + 1])
        return nn.functional.cross_entropy(self.output(torch.cat(hiddens)), torch.cat(targets))

    @torch.no_grad()
    def search(self, features: Tensor, beams: int, steps: int) -> list[list[int]]:
        """Batched beam search for a fixed number of steps."""
        images, device = len(features), features.device
        cells, keys, h, c = (x.repeat_interleave(beams, 0) for x in self.start(features))
        said = torch.full((images * beams, 1), END, device=device)
        totals = torch.full((images, beams), -torch.inf, device=device)
        totals[:, 0] = 0
        for _ in range(steps):
            h, c = self.step(said[:, -1], cells, keys, h, c)
            log_probs = self.output(h).log_softmax(-1)
            totals, best = (totals.view(-1, 1) + log_probs).view(images, -1).topk(beams)
            words = log_probs.size(1)
            rows = (best // words + beams * torch.arange(images, device=device)[:, None]).flatten()
            h, c, said = h[rows], c[rows], torch.cat([said[rows], (best % words).view(-1, 1)], 1)
        return said[::beams, 1:].tolist()
