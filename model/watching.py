"""Looking inside a BERT as it runs. It works through hooks, so the model pays nothing otherwise."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from .attention import attention_scores
from .bert import Bert, EncoderLayer
from .config import BertConfig
from .packing import Packing

Heads = Collection[int] | Tensor


@dataclass
class LayerTrace:
    queries: Tensor  # [B, A, T, D]
    keys: Tensor
    values: Tensor
    mask: Tensor  # [B, T]
    hidden: Tensor = field(init=False)  # [B, T, H], what the layer hands on

    @property
    def scores(self) -> Tensor:
        """[B, A, T queries, T keys], already scaled."""
        return attention_scores(self.queries, self.keys, self.mask[:, None, None, :])

    @property
    def probabilities(self) -> Tensor:
        return self.scores.softmax(dim=-1)


class Trace:
    """The latest forward pass, with the padding put back."""

    packing: Packing
    embeddings: Tensor  # [B, T, H]
    layers: list[LayerTrace]


@contextmanager
def watch(bert: Bert, heads_off: Mapping[int, Heads] | None = None) -> Iterator[Trace]:
    """Record every pass in the block. `heads_off` maps a layer's index to heads to silence."""
    if not isinstance(bert, Bert):
        raise TypeError("watch takes a Bert. That of a loaded run is its .model.bert")
    trace, layers = Trace(), [layer for layer in bert.layers if isinstance(layer, EncoderLayer)]

    # The pass goes on from the recorded tensors, so that it has gradients with respect to them.
    def embedded(_: nn.Module, __: Any, output: tuple[Tensor, Packing]) -> tuple[Tensor, Packing]:
        hidden, trace.packing = output
        trace.embeddings, trace.layers = trace.packing.unpack(hidden), []
        return trace.packing.pack(trace.embeddings), trace.packing

    def projected(layer: EncoderLayer, _: nn.Module, __: Any, output: Tensor) -> Tensor:
        queries, keys, values = parts = layer.attention.split_heads(trace.packing.unpack(output))
        trace.layers.append(LayerTrace(queries, keys, values, trace.packing.mask))
        return trace.packing.pack(torch.cat([layer.attention.merge_heads(p) for p in parts], dim=2))

    def finished(_: nn.Module, __: Any, output: Tensor) -> Tensor:
        trace.layers[-1].hidden = trace.packing.unpack(output)
        return trace.packing.pack(trace.layers[-1].hidden)

    with ExitStack() as hooks:
        hooks.enter_context(bert.embeddings.register_forward_hook(embedded))
        # Without `wanted`, the last layer finishes every token, whichever the head reads.
        hooks.enter_context(bert.layers.register_forward_pre_hook(lambda _, given: given[:2]))
        for layer in layers:
            projection = layer.attention.query_key_value
            hooks.enter_context(projection.register_forward_hook(partial(projected, layer)))
            hooks.enter_context(layer.register_forward_hook(finished))
        for index, heads in (heads_off or {}).items():
            silence = partial(_only, _heads_on(bert.config, index, heads))
            hooks.enter_context(layers[index].attention.output.register_forward_pre_hook(silence))
        yield trace


def _heads_on(config: BertConfig, layer: int, heads_off: Heads) -> Tensor:
    layers, heads = config.num_hidden_layers, config.num_attention_heads
    off = [int(head) for head in heads_off]
    if not -layers <= layer < layers or not all(-heads <= head < heads for head in off):
        raise IndexError(f"heads_off: layers are 0 to {layers - 1}, and heads 0 to {heads - 1}")
    if len(set(off)) < len(off):
        raise ValueError("heads_off takes the numbers of heads, each once, and not a mask")
    return torch.tensor([head not in off and head - heads not in off for head in range(heads)])


def _only(is_on: Tensor, _: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    """The heads' results stand side by side in [N, H], until the output projection mixes them."""
    by_head = inputs[0].unflatten(1, (len(is_on), -1))
    return (by_head * is_on.to(by_head.device)[:, None]).flatten(1)


def attention_probabilities(
    bert: Bert,
    input_ids: Tensor,
    attention_mask: Tensor | None = None,
    token_type_ids: Tensor | None = None,
) -> Tensor:
    """Where every head of every layer looks: [B, layers, A, T queries, T keys]."""
    with watch(bert) as trace:
        bert(input_ids, attention_mask, token_type_ids)
    return torch.stack([layer.probabilities for layer in trace.layers], dim=1)
