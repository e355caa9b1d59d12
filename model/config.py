"""The sizes of a BERT, under the names that `config.json` gives them."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from functools import partial
from pathlib import Path
from typing import Self

import torch.nn.functional as F
from torch import Tensor

from ..configs.errors import UserError

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    "gelu_new": partial(F.gelu, approximate="tanh"),
    "gelu_pytorch_tanh": partial(F.gelu, approximate="tanh"),
    "relu": F.relu,
    "silu": F.silu,
    "swish": F.silu,
}

# Other values load without a complaint about tensors, and then compute something else.
_ARCHITECTURE: dict[str, list[object]] = {
    "model_type": ["bert"],
    "position_embedding_type": ["absolute"],
    "is_decoder": [False],
    "hidden_act": list(ACTIVATIONS),
}


@dataclass(frozen=True)
class BertConfig:
    """The defaults are those of bert-base-chinese."""

    vocab_size: int = 21128
    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    max_position_embeddings: int = 512
    type_vocab_size: int = 2
    hidden_act: str = "gelu"
    hidden_dropout_prob: float = 0.1
    attention_probs_dropout_prob: float = 0.1
    layer_norm_eps: float = 1e-12
    initializer_range: float = 0.02

    @classmethod
    def load(cls, source: Path) -> Self:
        path = source / "config.json" if source.is_dir() else source
        try:
            stored = dict(json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise UserError(f"{path}: cannot read the model's configuration: {error}") from error
        for key, supported in _ARCHITECTURE.items():
            if key in stored and stored[key] not in supported:
                raise UserError(
                    f"{path}: {key} is {stored[key]!r}, and zhbert's BERT supports only "
                    f"{', '.join(map(repr, supported))}. Choose a BERT-architecture model, such "
                    "as google-bert/bert-base-chinese or hfl/chinese-roberta-wwm-ext."
                )
        given = {f: stored[f.name] for f in fields(cls) if f.name in stored}
        for size, value in given.items():
            if size.type is int and (type(value) is not int or value < 1):
                raise UserError(f"{path}: {size.name} must be a whole number above 0.")
        config = cls(**{size.name: value for size, value in given.items()})
        if config.hidden_size % config.num_attention_heads:
            raise UserError(f"{path}: num_attention_heads must divide hidden_size.")
        return config

    def to_json(self) -> str:
        return json.dumps({"model_type": "bert", **asdict(self)}, indent=2) + "\n"
