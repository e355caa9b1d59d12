"""CUDA graphs for the encoder's layers.

A training step is about a thousand short kernels, and Python takes longer to start them than a
card takes to run them. So for each shape of batch they are recorded once, and then replayed.
"""

import copy
from typing import Any

import torch
from torch import Tensor

from ...model.bert import Layers
from ...model.row_packing import RowPacking


class Replayer:
    """Stands in for `Layers.forward`. Each training pass must have its backward before the next.

    The gradients are added straight to the parameters' `.grad`, unseen by DDP: one card only.
    """

    def __init__(self, layers: Layers) -> None:
        self.layers = Layers(layers)  # A copy of the list: a cycle would keep the graphs alive.
        self.recordings: dict[torch.Size, Recording] = {}
        self.pool = torch.cuda.graph_pool_handle()  # One runs at a time, so they share memory.
        self.stream = torch.cuda.Stream()

    def __call__(self, hidden: Tensor, packing: RowPacking, wanted: None = None) -> Tensor:
        if not (self.layers[0].training and hidden.requires_grad):
            return self.layers(hidden, packing)
        shape = packing.visible.shape
        if shape not in self.recordings:
            # Recording draws random numbers, and when it happens must not change the dropout.
            with torch.random.fork_rng([hidden.device]):
                self.recordings[shape] = Recording(self, hidden, packing)
        return _Replay.apply(hidden, packing.visible, self.recordings[shape])


class Recording:
    """Two graphs, and the tensors at fixed addresses that they read and write."""

    def __init__(self, owner: Replayer, hidden: Tensor, packing: RowPacking) -> None:
        self.hidden, self.packing = hidden.detach().clone().requires_grad_(), copy.copy(packing)
        self.packing.visible = packing.visible.clone()
        self.output_grad = torch.zeros_like(hidden)
        parameters = list(owner.layers.parameters())
        for parameter in parameters:
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
        # Held here, so that the addresses stay valid whatever becomes of `.grad`.
        self.sums: list[Any] = [parameter.grad for parameter in parameters]

        def forward() -> Tensor:
            # A cached cast would freeze the weights as they are now.
            enabled = torch.is_autocast_enabled("cuda")
            with torch.autocast("cuda", enabled=enabled, cache_enabled=False):
                return owner.layers(self.hidden, self.packing)

        def backward(output: Tensor) -> tuple[Tensor, ...]:
            with torch.autocast("cuda", enabled=False):
                return torch.autograd.grad(output, [self.hidden, *parameters], self.output_grad)

        if not owner.recordings:  # The libraries set themselves up on first use of a stream.
            owner.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(owner.stream):
                backward(forward())
        self.forward, self.backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.forward, owner.pool, owner.stream):
            output = forward()
        with torch.cuda.graph(self.backward, owner.pool, owner.stream):
            self.hidden_grad, *gradients = backward(output)
            torch._foreach_add_(self.sums, gradients)
        self.output = output.detach()


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, hidden: Tensor, visible: Tensor, recording: Recording) -> Tensor:
        context.recording = recording
        recording.hidden.copy_(hidden)
        recording.packing.visible.copy_(visible)
        recording.forward.replay()
        return recording.output.clone()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        recording = context.recording
        recording.output_grad.copy_(gradients[0])
        recording.backward.replay()
        return recording.hidden_grad.clone(), None, None
