"""An ONNX export in the place of the torch model. Windows and decoding stay the same."""

import os
from importlib.util import find_spec
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from .configs.errors import UserError

GRAPH, DECODER_WEIGHTS = "model.onnx", "decoder.safetensors"
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
# The graph computes its padding too, and so few sorted texts need almost none.
BATCH_TOKENS = 256


def require(*packages: str) -> None:
    """Call this before importing them: ONNX Runtime would report its use to its makers."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    if missing := [name for name in packages if find_spec(name) is None]:
        raise UserError(f"This needs packages that are optional: pip install {' '.join(missing)}")


class OnnxModel(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        require("onnxruntime")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        try:
            self.session = onnxruntime.InferenceSession(
                folder / GRAPH, options, ["CPUExecutionProvider"]
            )
            self.weights = load_file(folder / DECODER_WEIGHTS)
        except Exception as error:  # The library's errors have no base class of their own.
            raise UserError(f"{folder} is damaged. Copy or export it again. {error}") from error

    def decoding_weights(self) -> dict[str, Tensor]:
        return self.weights

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None
    ) -> Tensor:
        if token_type_ids is None:
            token_type_ids = torch.zeros_like(input_ids)
        given = zip(INPUTS, (input_ids, attention_mask, token_type_ids), strict=True)
        return torch.from_numpy(self.session.run(None, {name: x.numpy() for name, x in given})[0])
