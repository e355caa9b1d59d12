"""Which number format the matrix products use. Weights and sums stay in fp32."""

import os
from contextlib import AbstractContextManager
from typing import Any

import torch

_DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
KERNEL_CACHES = ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY")
KERNELS_OF_ONE_STEP = "128"


def choose_precision(wanted: str, devices: list[torch.device]) -> str:
    if wanted != "auto":
        return wanted
    if devices[0].type == "cuda":
        oldest = min(torch.cuda.get_device_capability(device) for device in devices)
        return "bf16" if oldest >= (8, 0) else "fp16" if oldest >= (7, 0) else "fp32"
    # Without these instructions bf16 is emulated, and several times slower than fp32.
    features = torch.cpu.get_capabilities()
    return "bf16" if features.get("avx512_bf16") or features.get("amx_bf16") else "fp32"


def round_once(layers: torch.nn.Module, precision: str) -> None:
    """For layers that are done learning. Autocast would round their weights anew for each call."""
    for module in layers.modules():
        if isinstance(module, torch.nn.Linear) and precision in _DTYPES:
            module.to(_DTYPES[precision])


def bound_kernel_caches() -> None:
    """torch keeps a CPU kernel for each shape it has seen, which would grow to gigabytes."""
    for cache in KERNEL_CACHES:
        os.environ.setdefault(cache, KERNELS_OF_ONE_STEP)


def autocast(device: torch.device, precision: str) -> AbstractContextManager[Any]:
    if device.type == "cuda":
        # cuDNN's attention builds a plan for each new shape, and our shapes change every step.
        torch.backends.cuda.enable_cudnn_sdp(False)
    else:
        bound_kernel_caches()
    return torch.autocast(device.type, _DTYPES.get(precision), enabled=precision != "fp32")
