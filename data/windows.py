"""Covering a text of any length with overlapping windows of tokens."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from .tokenizer import Tokens

SENTENCE_ENDS = "。！？!?；;…\n"
MAX_OVERLAP = 96


class Window(NamedTuple):
    """The model sees tokens start..end, and answers for own_start..own_end.

    The owned parts tile the text, so each token is trained on and predicted exactly once, by the
    window in which it has context on both sides.
    """

    start: int
    end: int
    own_start: int
    own_end: int


def longest_question(max_length: int) -> int:
    """It stands beside every window of its passage, and must leave that some room."""
    return 3 * (max_length - 3) // 4


def cover(text: str, tokens: Tokens, size: int) -> list[Window]:
    """Windows of at most `size` tokens, with their edges between sentences where possible."""
    count = len(tokens.ids)
    if count <= size:
        return [Window(0, count, 0, count)]
    overlap = min(size // 4, MAX_OVERLAP)

    def edge(latest: int, slack: int) -> int:
        for index in range(latest, latest - slack, -1):
            between = text[tokens.ends[index - 1] - 1 : tokens.starts[index]]
            if any(character in SENTENCE_ENDS for character in between):
                return index
        return latest

    windows = []
    start = own_start = 0
    while count - start > size:
        end = edge(start + size, slack=size // 4)
        next_start = edge(end - overlap, slack=overlap // 2)
        own_end = (next_start + end) // 2
        windows.append(Window(start, end, own_start, own_end))
        start, own_start = next_start, own_end
    return [*windows, Window(start, count, own_start, count)]


def tile(text: str, tokens: Tokens, size: int) -> Iterator[list[int]]:
    """Runs of whole lines that do not overlap, each as its lines' edges. A longer line is cut."""
    count, edges = len(tokens.ids), [0]
    breaks = (bisect_left(tokens.starts, found.end()) for found in re.finditer("\n", text))
    for end in sorted({*breaks, count} - {0}):
        if end - edges[0] > size and len(edges) > 1:
            yield edges
            edges = edges[-1:]
        while end - edges[0] > size:
            yield [edges[0], edges[0] + size]
            edges = [edges[0] + size]
        edges.append(end)
    if count:
        yield edges
