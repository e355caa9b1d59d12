"""Running out of memory, as a message that says which option to change."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ...configs.errors import UserError

OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|ALLOC_FAILED")


@contextmanager
def explaining_memory(device: torch.device, token_budget: int, window: int) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not OUT_OF_MEMORY.search(str(error)):
            raise
        if token_budget > window:
            remedy = f"Add --micro-batch-tokens {max(window, token_budget // 4)}."
        else:
            remedy = f"Train with --max-length {window // 2} --micro-batch-tokens {window // 2}."
        raise UserError(
            f"Out of memory on {device}. {remedy} Check too that no other job is using it."
        ) from error
