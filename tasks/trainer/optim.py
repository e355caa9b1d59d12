"""AdamW with a rate for each depth, the schedule, and the update."""

import re
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from ...configs.settings import Settings
from ...model.heads import Head
from ...model.weights import comes_pretrained


def peak_rate(name: str, layer_count: int, settings: Settings) -> float:
    """Lower layers hold what is most general, and move least. A new head starts from nothing."""
    if not comes_pretrained(name):
        return settings.head_rate
    if name.startswith("bert.embeddings."):
        return settings.top_rate * settings.rate_decay**layer_count
    layer = re.match(r"bert\.layers\.(\d+)", name)
    layers_above = layer_count - 1 - int(layer[1]) if layer else 0
    return settings.top_rate * settings.rate_decay**layers_above


def schedule(step: int, total_steps: int, warmup: float) -> float:
    """The share of the peak rate: up in a straight line, then down in one. Never 0."""
    rising = round(warmup * total_steps)
    if step < rising:
        return (step + 1) / rising
    return (total_steps - step) / (total_steps - rising)


class Optimiser:
    def __init__(self, model: Head, settings: Settings, total_steps: int, fp16: bool) -> None:
        self.settings, self.total_steps = settings, total_steps
        self.keeps_gradients = False  # at the same addresses, which a CUDA graph needs
        self.parameters = {n: p for n, p in model.named_parameters() if p.requires_grad}
        groups = defaultdict(list)
        for name, parameter in self.parameters.items():
            decay = settings.weight_decay if parameter.ndim > 1 else 0.0  # not biases and norms
            groups[peak_rate(name, len(model.bert.layers), settings), decay].append(parameter)
        self.adamw = torch.optim.AdamW(
            [{"params": p, "peak": rate, "weight_decay": d} for (rate, d), p in groups.items()],
            fused=True,
        )
        # fp16 would round small gradients to zero, so its loss is scaled up and they back down.
        self.scaler = torch.GradScaler(next(model.parameters()).device.type, enabled=fp16)

    def backward(self, loss: Tensor) -> None:
        self.scaler.scale(loss).backward()

    def clip(self) -> bool:
        """False if the gradients are broken. In fp16 that only makes the scaler skip a step."""
        self.scaler.unscale_(self.adamw)
        norm = nn.utils.clip_grad_norm_(self.parameters.values(), self.settings.clip)
        return self.scaler.is_enabled() or bool(norm.isfinite())

    def update(self, step: int) -> None:
        for group in self.adamw.param_groups:
            group["lr"] = group["peak"] * schedule(step, self.total_steps, self.settings.warmup)
        self.scaler.step(self.adamw)
        self.scaler.update()
        self.adamw.zero_grad(set_to_none=not self.keeps_gradients)

    def moments(self) -> dict[str, Tensor]:
        """AdamW's state, by parameter name."""
        return {
            f"{name}/{kind}": tensor
            for name, parameter in self.parameters.items()
            for kind, tensor in self.adamw.state.get(parameter, {}).items()
        }

    def restore(self, moments: dict[str, Tensor], scaler: dict[str, Any]) -> None:
        for key, tensor in moments.items():
            name, _, kind = key.partition("/")
            parameter = self.parameters[name]
            self.adamw.state[parameter][kind] = tensor.to(parameter.device, copy=True)
        if scaler:
            self.scaler.load_state_dict(scaler)
