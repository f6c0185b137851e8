from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from attn_plugins.decoders._causal import Heads
from attn_plugins.decoders._stack import Layer, Stack
from attncli.api import Attended, Attention, HubFile, Pretrained, UserError, download

_FILES = ("config.json", "tokenizer.json", "model.safetensors")


class GPT2(Stack):
    """A frozen GPT-2 with an attention in each layer, as in SmallCap. It needs the extra `gpt2`.

    name: the model's name on huggingface.co, or its folder.
    revision: its commit there; by default the latest, which a saved model then keeps.
    """

    layers: Any

    def __init__(
        self,
        width: int,
        attention: Callable[[], Attention],
        *,
        name: str = "distilbert/distilgpt2",
        revision: str | None = None,
    ):
        super().__init__(width, attention)
        is_local = Path(name).is_dir()
        folder = Path(name).absolute() if is_local else _downloaded(name, revision)
        model = _load(folder)
        self.positions, self.norm = model.wpe, model.ln_f
        self.layers = nn.ModuleList(_Layer(block, width, attention()) for block in model.h)
        self.pretrained_words = Pretrained(
            tokenizer=(folder / "tokenizer.json").read_text("utf-8"),
            end=model.config.eos_token_id,
            embedding=model.wte.weight,
            head=model.wte.weight,
            options={"name": str(folder)} if is_local else {"revision": folder.name},
        )

    def enter(self, x: Tensor, steps: Tensor, mean: Tensor) -> Tensor:
        return x + self.positions(steps)

    def leave(self, x: Tensor, read: Attended) -> Tensor:
        return self.norm(x)


class _Layer(Layer):
    def __init__(self, block: Any, width: int, attention: Attention):
        super().__init__()
        self.heads = Heads(block.attn.num_heads, 1, block.attn.head_dim)
        self.block, self.attention = block, attention
        self.ask = nn.LayerNorm(width, elementwise_affine=False)
        self.narrow = nn.Linear(block.attn.embed_dim, width)
        self.tell = nn.Linear(width, block.attn.embed_dim)

    def projected(self, x: Tensor) -> Tensor:
        return self.block.attn.c_attn(self.block.ln_1(x))

    def heard(self, x: Tensor, mixed: Tensor) -> tuple[Tensor, Tensor]:
        x = x + self.block.attn.c_proj(mixed)
        return x, self.ask(self.narrow(self.block.ln_2(x)))

    def told(self, x: Tensor, context: Tensor) -> Tensor:
        x = x + self.tell(context)
        return x + self.block.mlp(self.block.ln_2(x))


def _downloaded(name: str, revision: str | None) -> Path:
    """The hub's cache keeps the files of one commit in a folder of that name."""
    folder = download(HubFile(name, _FILES[0], revision)).parent
    for file in _FILES[1:]:
        download(HubFile(name, file, folder.name))
    return folder


def _load(folder: Path) -> Any:
    try:
        from transformers import AutoConfig, GPT2Model
        from transformers.utils import logging
    except ImportError:
        raise UserError('The decoder gpt2 needs Transformers: pip install ".[gpt2]"') from None
    if missing := [file for file in _FILES if not (folder / file).is_file()]:
        raise ValueError(f"{folder} has no {missing[0]}")
    config = AutoConfig.from_pretrained(folder, resid_pdrop=0.0)
    if config.model_type != "gpt2":
        raise ValueError(f"it is a {config.model_type} model, not a GPT-2")
    if config.activation_function == "gelu_new":
        config.activation_function = "gelu_pytorch_tanh"  # the same function, in one pass
    logging.disable_progress_bar()
    model = GPT2Model.from_pretrained(folder, config=config, dtype=torch.float32, use_kernels=False)
    return model.requires_grad_(False)
