"""One optimisation step, and the state that steps build up."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from attncli.base.devices import Runtime
from attncli.data.batches import Text
from attncli.model.graphs import Graphed
from attncli.model.network import Network
from attncli.training.objective import Objective

_FINE_TUNE_RATE = 0.02  # of the learning rate, for a pretrained encoder's top layers


class Learner:
    def __init__(
        self,
        network: Network,
        runtime: Runtime,
        label_smoothing: float = 0.0,
        weight_decay: float = 0.0,
        averaging: float = 0.0,
        distributed: bool = False,
    ) -> None:
        self.runtime, self.averaging = runtime, averaging
        self.objective = Objective(network, label_smoothing).to(runtime.device)
        self._loss: nn.Module = self.objective
        if distributed:
            self._loss = nn.parallel.DistributedDataParallel(self.objective, gradient_as_bucket_view=True)
        self._backward: Callable[..., Tensor] = (
            Graphed(self._gradients) if runtime.graphs else self._gradients
        )

        self._parameters = {name: p for name, p in self.objective.named_parameters() if p.requires_grad}
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, parameter in self._parameters.items():
            rate = _FINE_TUNE_RATE if name.startswith("vision.") and network.vision.pretrained else 1.0
            groups.setdefault((rate, weight_decay * (parameter.ndim > 1)), []).append(parameter)
        self._optimiser = torch.optim.AdamW(
            [
                {"params": group, "rate": rate, "weight_decay": decay}
                for (rate, decay), group in groups.items()
            ],
            betas=(0.9, 0.99),
            fused=True,
        )
        self._scaler = torch.amp.GradScaler(enabled=runtime.dtype == torch.float16)

        self._live = {name: parameter.detach() for name, parameter in self._parameters.items()}
        self._average = {name: tensor.clone() for name, tensor in self._live.items()}

    def step(
        self,
        inputs: Tensor,
        text: Text,
        scale: float,
        lr: float,
        number: int,
        weights: Tensor | None = None,
        own_words: float | None = None,
    ) -> Tensor:
        """Step `number`, on the summed loss times `scale`, which it returns. The host never waits."""
        device, put = self.runtime.device, self.runtime.put
        loss = self._backward(
            inputs,
            *map(put, text.tensors),
            text.lanes,
            torch.full((), scale, device=device),
            None if weights is None else put(weights),
            None if own_words is None else torch.full((), own_words, device=device),
        )
        self._scaler.unscale_(self._optimiser)
        nn.utils.clip_grad_norm_(self._parameters.values(), 1.0, foreach=True)
        for group in self._optimiser.param_groups:
            group["lr"] = lr * group["rate"]
        self._scaler.step(self._optimiser)
        self._scaler.update()
        decay = min(self.averaging, number / (number + 9))  # a young average forgets faster
        torch._foreach_lerp_(list(self._average.values()), list(self._live.values()), 1 - decay)
        return loss

    def _gradients(
        self, inputs: Tensor, words: Tensor, targets: Tensor, real: Tensor, lanes: tuple[int, ...],
        scale: Tensor, weights: Tensor | None, own_words: Tensor | None,
    ) -> Tensor:  # fmt: skip
        self._optimiser.zero_grad(set_to_none=not self.runtime.graphs)  # all graphs write to the same memory
        with self.runtime.compute():
            loss = self._loss(inputs, Text(words, targets, real, lanes), weights, own_words) * scale
        self._scaler.scale(loss).backward()
        return loss.detach()

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Put the weights' moving average in the network for a while."""
        kept = {name: tensor.clone() for name, tensor in self._changing().items()}
        self._fill(self._live, self._average)
        try:
            yield
        finally:
            self._fill(self._changing(), kept)

    def is_finite(self) -> bool:
        return all(bool(tensor.isfinite().all()) for tensor in self._changing().values())

    def state(self) -> dict[str, Tensor]:
        tensors = {f"live/{name}": tensor for name, tensor in self._changing().items()}
        tensors |= {f"average/{name}": tensor for name, tensor in self._average.items()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in moments.items()}
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self._fill(self._changing(), tensors, "live/")
        self._fill(self._average, tensors, "average/")
        parameters = [p for group in self._optimiser.param_groups for p in group["params"]]
        saved = self._optimiser.state_dict()
        for key, tensor in tensors.items():
            if key.startswith("optimiser/"):
                _, index, name = key.split("/")
                if tensor.ndim:  # fused AdamW needs a moment laid out as its parameter is
                    tensor = torch.empty_like(parameters[int(index)]).copy_(tensor)
                saved["state"].setdefault(int(index), {})[name] = tensor
        self._optimiser.load_state_dict(saved)

    def _changing(self) -> dict[str, Tensor]:
        return self._live | dict(self.objective.named_buffers())

    @staticmethod
    def _fill(targets: dict[str, Tensor], sources: dict[str, Tensor], prefix: str = "") -> None:
        for name, tensor in targets.items():
            tensor.copy_(sources[prefix + name])
