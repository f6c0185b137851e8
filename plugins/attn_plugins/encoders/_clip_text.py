"""The text half of CLIP ViT-B, whose weights are in the same file as the image half's."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_WIDTH, _HEADS, _LAYERS, _CONTEXT, _TOKENS = 512, 8, 12, 77, 49408
_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 512, 32_768


class CLIPText(nn.Module):
    def __init__(self, tensors: dict[str, Tensor], tokenizer: Path) -> None:
        from tokenizers import Tokenizer

        super().__init__()
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        with torch.device("meta"):
            self.token_embedding = nn.Embedding(_TOKENS, _WIDTH)
            self.positional_embedding = nn.Parameter(torch.empty(_CONTEXT, _WIDTH))
            self.resblocks = nn.Sequential(*(_Block() for _ in range(_LAYERS)))
            self.ln_final = nn.LayerNorm(_WIDTH)
            self.text_projection = nn.Parameter(torch.empty(_WIDTH, _WIDTH))
        own = {_own_name(name): tensor for name, tensor in tensors.items()}
        self.load_state_dict({name: own[name] for name in self.state_dict()}, assign=True)

    def forward(self, captions: Sequence[str]) -> Tensor:
        """[N,512]. Captions of one length go together, so there is no padding."""
        ids = [_cut(encoding.ids) for encoding in self._tokenizer.encode_batch(list(captions))]
        by_length = defaultdict(list)
        for index, tokens in enumerate(ids):
            by_length[len(tokens)].append(index)
        vectors = self.text_projection.new_empty(len(ids), _WIDTH)
        at_once = _CPU_BATCH_TOKENS if vectors.is_cpu else _GPU_BATCH_TOKENS
        for length, indices in by_length.items():
            for part in torch.tensor(indices).split(at_once // length):
                vectors[part] = self._embed(
                    torch.tensor([ids[i] for i in part.tolist()], device=vectors.device)
                )
        return vectors

    def _embed(self, tokens: Tensor) -> Tensor:
        """Tokens [n,T] to the closing token's vector [n,512]."""
        x = self.resblocks(self.token_embedding(tokens) + self.positional_embedding[: tokens.size(1)])
        return self.ln_final(x[:, -1]) @ self.text_projection


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.ln_1, self.ln_2 = nn.LayerNorm(_WIDTH), nn.LayerNorm(_WIDTH)
        self.in_proj, self.out_proj = nn.Linear(_WIDTH, 3 * _WIDTH), nn.Linear(_WIDTH, _WIDTH)
        self.c_fc, self.c_proj = nn.Linear(_WIDTH, 4 * _WIDTH), nn.Linear(4 * _WIDTH, _WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        queries, keys, values = (
            self.in_proj(self.ln_1(x)).unflatten(-1, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        )
        mixed = F.scaled_dot_product_attention(queries, keys, values, is_causal=True)
        x = x + self.out_proj(mixed.transpose(1, 2).flatten(2))
        hidden = self.c_fc(self.ln_2(x))
        return x + self.c_proj(hidden * (1.702 * hidden).sigmoid_())  # QuickGELU


def _own_name(published: str) -> str:
    name = published.removeprefix("transformer.").replace("in_proj_", "in_proj.")
    return name.replace("attn.", "").replace("mlp.", "")


def _cut(ids: Sequence[int]) -> list[int]:
    """To CLIP's context, keeping the closing token."""
    return [*ids[:-1][: _CONTEXT - 1], ids[-1]]
