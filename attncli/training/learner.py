"""One optimisation step, and the state that steps build up."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from attncli.base.compiling import compiled
from attncli.base.devices import Runtime
from attncli.model.captioner import Captioner
from attncli.model.packed import PackedCaptions
from attncli.store.tensors import prefixed, under
from attncli.training.objective import Objective

_FINE_TUNE_RATE = 0.02  # of the learning rate, for a pretrained encoder's top layers


class Learner:
    def __init__(
        self,
        objective: Objective,
        runtime: Runtime,
        weight_decay: float = 0.0,
        averaging: float = 0.0,
        distributed: bool = False,
    ) -> None:
        self.objective, self._runtime, self._averaging = objective.to(runtime.device), runtime, averaging
        self._loss: Callable[..., Tensor] = objective
        if distributed:
            self._loss = nn.parallel.DistributedDataParallel(objective, gradient_as_bucket_view=True)
        if runtime.compile:
            torch.compiler.reset()  # frees an earlier phase's graphs, and its share of the compilations
            self._loss = compiled(self._loss, mode="reduce-overhead", dynamic=False)
        self._trained = _trained(objective.model)
        self._optimiser = _optimiser(objective.model, weight_decay)
        self._scaler = torch.amp.GradScaler(runtime.device.type, enabled=runtime.dtype == torch.float16)
        self._twin = _twin(objective.model)
        self._average = _trained(self._twin)

    def step(
        self,
        inputs: Tensor,
        captions: PackedCaptions,
        scale: float,
        lr: float,
        number: int,
        weights: Tensor | None = None,
        guess_rate: float | None = None,
    ) -> Tensor:
        """Step `number`, on the summed loss times `scale`, which it returns."""
        runtime = self._runtime
        weights = None if weights is None else runtime.put(weights)
        # As a tensor, since a compiled step would be compiled again for each number.
        rate = None if guess_rate is None else torch.full((), guess_rate, device=runtime.device)
        self._optimiser.zero_grad()
        with runtime.compute():
            loss = self._loss(inputs, captions.to(runtime), weights, rate) * scale
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimiser)
        nn.utils.clip_grad_norm_(self._trained.values(), 1.0)
        for group in self._optimiser.param_groups:
            group["lr"] = lr * group["rate"]
        self._scaler.step(self._optimiser)
        self._scaler.update()
        decay = min(self._averaging, number / (number + 9))  # a young average forgets faster
        get_ema_multi_avg_fn(decay)(list(self._average.values()), list(self._trained.values()), number)
        return loss.detach()

    def averaged(self) -> Captioner:
        """The model with the moving average of its weights."""
        for own, live in zip(self._twin.buffers(), self.objective.model.buffers(), strict=True):
            own.copy_(live)
        return self._twin

    def is_finite(self) -> bool:
        changing = [*self._trained.values(), *self.objective.buffers()]
        return all(tensor.isfinite().all() for tensor in changing)

    def state(self) -> dict[str, Tensor]:
        """All but the model's own weights."""
        state = {"baseline": self.objective.baseline} | prefixed("average/", self._average)
        for name, parameter in self._trained.items():
            state |= prefixed(f"moments/{name}/", self._optimiser.state.get(parameter, {}))
        if scaler := self._scaler.state_dict():
            state |= {f"scaler/{key}": torch.tensor(scaler[key]) for key in ("scale", "_growth_tracker")}
        return state

    @torch.no_grad()
    def restore(self, state: dict[str, Tensor]) -> None:
        self.objective.baseline.copy_(state["baseline"])
        scaler = {key: saved.item() for key, saved in under("scaler/", state).items()}
        self._scaler.load_state_dict(self._scaler.state_dict() | scaler)
        for name, parameter in self._trained.items():
            self._average[name].copy_(state[f"average/{name}"])
            for key, saved in under(f"moments/{name}/", state).items():
                # Fused AdamW needs a moment laid out as its parameter is, and its step count beside them.
                own = (
                    saved.to(parameter.device) if key == "step" else torch.empty_like(parameter).copy_(saved)
                )
                self._optimiser.state[parameter][key] = own


def _trained(model: Captioner) -> dict[str, Tensor]:
    return {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}


def _optimiser(model: Captioner, weight_decay: float) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in _trained(model).items():
        rate = _FINE_TUNE_RATE if name.startswith("vision.") and model.vision.pretrained else 1.0
        decay = weight_decay if parameter.ndim > 1 else 0.0
        groups.setdefault((rate, decay), []).append(parameter)
    settings = [
        {"params": group, "rate": rate, "weight_decay": decay} for (rate, decay), group in groups.items()
    ]
    return torch.optim.AdamW(settings, betas=(0.9, 0.99), fused=True)


def _twin(model: Captioner) -> Captioner:
    """A copy that shares what training never changes."""
    frozen = [parameter for parameter in model.parameters() if not parameter.requires_grad]
    shared = [*frozen, model.tokenizer, model.vocabulary]
    return copy.deepcopy(model, memo={id(part): part for part in shared})
