"""NER with the `softmax` and `crf` heads: a tag for each token, so entities never overlap."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from ...data.batching import NO_LABEL, Example, labelled_tokens
from ...data.notes import Notes
from ...data.records import Span
from ...data.tagging import Bioes, longest_first, without_overlaps
from ...data.windows import Window
from ...model import BertConfig
from ...model.crf_head import CrfTagger
from ...model.heads import TokenClassifier
from ..task import Encoded, Outputs, Weights
from .tag_decoding import best_spans, legal_steps


class TagFinder:
    def __init__(self, labels: Sequence[str], crf: bool) -> None:
        self.scheme, self.crf = Bioes(labels), crf

    def build_model(self, config: BertConfig) -> TokenClassifier:
        if self.crf:
            return CrfTagger(config, legal_steps(self.scheme))
        return TokenClassifier(config, len(self.scheme.tags))

    def answers(
        self, spans: list[Span], windows: list[Window], notes: Notes
    ) -> Iterable[list[int]]:
        """For each window, the tags of the tokens that it owns."""
        flat = without_overlaps(longest_first(spans))
        for _ in range(len(spans) - len(flat)):
            notes.add("entities that overlap a longer one, which only --head span can express")
        tags = self.scheme.encode(flat, windows[-1].end)
        for start, end, own_start, own_end in windows:
            before, after = [NO_LABEL] * (1 + own_start - start), [NO_LABEL] * (end - own_end + 1)
            yield before + tags[own_start:own_end] + after

    def loss_terms(self, example: Example) -> int:
        return labelled_tokens(example)

    def find(
        self, encoded: Sequence[Encoded], outputs: Outputs, weights: Weights
    ) -> list[list[tuple[Span, float]]]:
        # Windows are joined before decoding, so an entity that crosses an edge comes out whole.
        emissions = [join_windows(*pair) for pair in zip(encoded, outputs, strict=True)]
        learned = weights["transitions"].detach().cpu() if self.crf else None
        return best_spans(emissions, self.scheme, learned)


def join_windows(encoded: Encoded, logits: list[Tensor]) -> Tensor:
    """[tokens, tags] for the whole text. The 1 steps over [CLS]."""
    pairs = zip(encoded.windows, logits, strict=True)
    return torch.cat([out[1 + w.own_start - w.start : 1 + w.own_end - w.start] for w, out in pairs])
