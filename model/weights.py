"""Reading and writing weights by name. On disk they have the names that the Hub's BERTs use."""

import pickle
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ..configs.errors import UserError
from .hub import weight_files

# Our module, and the stored modules that are stacked to make it. {} is a layer's number.
STORED_NAMES = {
    "embeddings.word": ["embeddings.word_embeddings"],
    "embeddings.position": ["embeddings.position_embeddings"],
    "embeddings.segment": ["embeddings.token_type_embeddings"],
    "embeddings.norm": ["embeddings.LayerNorm"],
    "layers.{}.attention.query_key_value": [
        "encoder.layer.{}.attention.self.query",
        "encoder.layer.{}.attention.self.key",
        "encoder.layer.{}.attention.self.value",
    ],
    "layers.{}.attention.output": ["encoder.layer.{}.attention.output.dense"],
    "layers.{}.attention_norm": ["encoder.layer.{}.attention.output.LayerNorm"],
    "layers.{}.feed_forward.expand": ["encoder.layer.{}.intermediate.dense"],
    "layers.{}.feed_forward.contract": ["encoder.layer.{}.output.dense"],
    "layers.{}.feed_forward_norm": ["encoder.layer.{}.output.LayerNorm"],
    "pooler": ["pooler.dense"],
}
# The heads that checkpoints come with, by the start of their parameters' names.
PRETRAINED_HEADS = {
    "transform.": "cls.predictions.transform.dense.",
    "transform_norm.": "cls.predictions.transform.LayerNorm.",
    "token_bias": "cls.predictions.bias",
    "next_sentence.": "cls.seq_relationship.",
}


def comes_pretrained(parameter: str) -> bool:
    return parameter.startswith(("bert.", *PRETRAINED_HEADS))


def stored_names(parameter: str) -> list[str]:
    """Other heads' parameters are in neither table, and keep their names."""
    for ours, theirs in PRETRAINED_HEADS.items():
        if parameter.startswith(ours):
            return [theirs + parameter.removeprefix(ours)]
    module, _, kind = parameter.removeprefix("bert.").rpartition(".")
    pattern, layer = re.sub(r"\d+", "{}", module), re.findall(r"\d+", module)
    if pattern not in STORED_NAMES:
        return [parameter]
    return [f"bert.{name.format(*layer)}.{kind}" for name in STORED_NAMES[pattern]]


def stored_form(model: nn.Module) -> dict[str, Tensor]:
    stored = {}
    for parameter, tensor in model.state_dict().items():
        names = stored_names(parameter)
        for name, part in zip(names, tensor.chunk(len(names)), strict=True):
            stored[name] = part.to("cpu", copy=True)
    return stored


def read_weights(folder: Path) -> dict[str, Tensor]:
    paths = weight_files(folder)
    if not paths:
        raise UserError(f"{folder} has no weights: model.safetensors or pytorch_model.bin.")
    return {_standard(name): tensor for path in paths for name, tensor in _read(path).items()}


@contextmanager
def without_weights() -> Iterator[None]:
    """Modules built in here have shapes and no values, which `load_weights` then supplies."""
    with torch.device("meta"), _SkipRandomValues():
        yield


class _SkipRandomValues(TorchFunctionMode):
    """Even on the meta device, the first random draw spends a second importing the compiler."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        initialises = getattr(func, "__module__", None) == nn.init.__name__
        return None if initialises else func(*args, **(kwargs or {}))


def load_weights(
    model: nn.Module, stored: dict[str, Tensor], source: str | Path, fresh: Collection[str] = ()
) -> None:
    """Give `model` every tensor it needs, except the parameters named in `fresh`."""
    needed = {name: tensor for name, tensor in model.state_dict().items() if name not in fresh}
    missing = [part for name in needed for part in stored_names(name) if part not in stored]
    if missing:
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        raise UserError(
            f"{source} lacks the tensor {', '.join(missing[:3])}{more}. "
            "It is incomplete, or it is not a BERT."
        )
    state = {}
    for name, tensor in needed.items():
        parts = stored_names(name)
        shape = (len(tensor) // len(parts), *tensor.shape[1:])
        for part in parts:
            if stored[part].shape != shape:
                raise UserError(
                    f"{source}: {part} has the shape {tuple(stored[part].shape)}, "
                    f"but config.json implies {shape}."
                )
        state[name] = torch.cat([stored[part] for part in parts]).to(tensor.dtype)
    on_meta = any(tensor.is_meta for tensor in needed.values())
    model.load_state_dict(state, strict=not fresh, assign=on_meta)


def _read(path: Path) -> dict[str, Tensor]:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, OSError) as error:
        raise UserError(
            f"{path} is damaged, or holds more than tensors ({type(error).__name__}). "
            "Download or copy it again."
        ) from error


def _standard(name: str) -> str:
    """Checkpoints differ in their prefixes, and the oldest call a norm's parts gamma and beta."""
    name = name.removeprefix("module.").replace("predictions.decoder.bias", "predictions.bias")
    if name.startswith(("embeddings.", "encoder.", "pooler.")):
        name = f"bert.{name}"
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
