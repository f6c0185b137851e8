"""Self-attention over the words so far, which the Transformers share."""

import torch
from torch import Tensor
from torch.nn import functional as F

from attncli.api import Lanes, pack


class Together:
    """Whole captions at once, packed [B,P,...]."""

    def __init__(self, lanes: Lanes, device: torch.device) -> None:
        places = torch.arange(lanes[0], device=device), torch.arange(len(lanes), device=device)
        grid = torch.stack(torch.meshgrid(*places, indexing="ij"), -1)
        caption, self.steps = pack(grid[None], lanes)[0].T  # [P] each
        self._visible = (caption[:, None] == caption) & (self.steps[:, None] >= self.steps)

    def mix(self, projected: Tensor, heads: int) -> Tensor:
        """Queries, keys and values [B,P,3·D] to [B,P,D]."""
        queries, keys, values = projected.unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
        return F.scaled_dot_product_attention(queries, keys, values, self._visible).transpose(1, 2).flatten(2)


def mix_step(projected: Tensor, cache: Tensor, heads: int) -> tuple[Tensor, Tensor]:
    """One word's query, key and value [B,N,3·D] to [B,N,D], and the `cache` [B,N,t,2·D] with that word."""
    width = projected.size(-1) // 3
    query, pair = projected[:, :, None].split([width, 2 * width], -1)
    cache = torch.cat([cache.to(pair.dtype), pair], 2)
    query, keys, values = (
        part.flatten(0, 1).unflatten(-1, (heads, -1)).transpose(1, 2) for part in (query, *cache.chunk(2, -1))
    )
    return F.scaled_dot_product_attention(query, keys, values).reshape(*projected.shape[:2], width), cache
