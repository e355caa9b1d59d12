"""NER with the `span` head: every span of a window is judged by itself."""

from collections.abc import Iterable, Iterator, Sequence

from torch import Tensor

from ...data.batching import NO_LABEL, Example
from ...data.notes import Notes
from ...data.records import Span
from ...data.tagging import without_overlaps
from ...data.windows import Window
from ...model import BertConfig
from ...model.span_head import SpanScorer, span_scores
from ..task import Encoded, Outputs, Weights


class SpanFinder:
    def __init__(self, labels: Sequence[str], overlaps: bool) -> None:
        self.labels, self.overlaps = labels, overlaps
        self.ids = {label: number for number, label in enumerate(labels)}

    def build_model(self, config: BertConfig) -> SpanScorer:
        return SpanScorer(config, len(self.labels))

    def answers(
        self, spans: list[Span], windows: list[Window], notes: Notes
    ) -> Iterable[list[int]]:
        """For each window, the entities that lie wholly in it."""
        spans = sorted(set(spans))
        reachable, skip = set(), 0
        for window in windows:
            while skip < len(spans) and spans[skip].start < window.start:
                skip += 1
            flat = []
            for index in range(skip, len(spans)):
                start, end, label = spans[index]
                if start >= window.end:
                    break
                if end <= window.end:
                    flat += [1 + start - window.start, end - window.start, self.ids[label]]
                    if _answers_for(window, start, end):
                        reachable.add(index)
            yield flat or [NO_LABEL] * 3
        for _ in range(len(spans) - len(reachable)):
            notes.add("entities too long for the windows' overlap, which the span head cannot find")

    def loss_terms(self, example: Example) -> int:
        return len(example["input_ids"])

    def find(
        self, encoded: Sequence[Encoded], outputs: Outputs, weights: Weights
    ) -> list[list[tuple[Span, float]]]:
        found = []
        for item, by_window in zip(encoded, outputs, strict=True):
            pairs = zip(item.windows, by_window, strict=True)
            chances = {span: chance for pair in pairs for span, chance in self._likely(*pair)}
            surest = sorted(chances, key=chances.__getitem__, reverse=True)
            kept = surest if self.overlaps else without_overlaps(surest)
            found.append([(span, chances[span]) for span in sorted(kept)])
        return found

    def _likely(self, window: Window, features: Tensor) -> Iterator[tuple[Span, float]]:
        inside = features[1 : 1 + window.end - window.start]  # without [CLS] and [SEP]
        scores = span_scores(inside, inside)
        likely = (scores > 0).nonzero()
        likely = likely[likely[:, 0] <= likely[:, 1]]
        # An untrained head can like every span. No text has more entities than two a token.
        chances, order = (
            scores[likely.unbind(dim=1)].double().sigmoid().sort(descending=True, stable=True)
        )
        surest = likely[order[: 2 * len(inside)]].tolist()
        for (first, last, label), chance in zip(surest, chances.tolist(), strict=False):
            span = Span(window.start + first, window.start + last + 1, self.labels[label])
            if _answers_for(window, span.start, span.end):
                yield span, chance


def _answers_for(window: Window, start: int, end: int) -> bool:
    """Of two windows that see a span, the one that owns its middle has the better view."""
    return window.own_start <= (start + end - 1) // 2 < window.own_end
