"""Which number format the matrix products use. Weights and sums stay in fp32."""

import os
from contextlib import AbstractContextManager
from typing import Any

import torch

_DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
# On the CPU, torch keeps a kernel for each shape in two caches, which would grow to gigabytes.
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


def autocast(device: torch.device, precision: str) -> AbstractContextManager[Any]:
    if device.type == "cuda":
        # cuDNN's attention builds a plan for each new shape, and our shapes change every step.
        torch.backends.cuda.enable_cudnn_sdp(False)
    else:
        for cache in KERNEL_CACHES:
            os.environ.setdefault(cache, KERNELS_OF_ONE_STEP)
    return torch.autocast(device.type, _DTYPES.get(precision), enabled=precision != "fp32")
