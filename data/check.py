"""What is wrong with a corpus, found before any training."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from .notes import PLACES_KEPT, finding
from .splits import Split
from .tokenizer import Tokenizer, is_visible

WORRYING_UNKNOWN_RATE = 0.01


def problems(splits: Mapping[str, Split], tokenizer: Tokenizer) -> list[str]:
    found = []
    for name, split in splits.items():
        lines = split.notes.lines(split.name) + _conflicts(split)
        rate, culprits = unknown_characters(split, tokenizer)
        if rate > WORRYING_UNKNOWN_RATE:
            lines.append(f"{rate:.1%} of the characters become [UNK], mostly {culprits}")
        if name == "train":
            lines += _lopsided_labels(split.profile.labels)
        if name != "train" and "train" in splits:
            lines += _against_train(split, splits["train"])
        found += [f"{name}: {line}" for line in lines]
    return found + _near_twins({label for s in splits.values() for label in s.profile.labels})


def unknown_characters(split: Split, tokenizer: Tokenizer) -> tuple[float, str]:
    """The share of visible characters that the model cannot tell apart, and the commonest."""
    visible = {c: n for c, n in split.profile.characters.items() if is_visible(c)}
    unknown = Counter({c: n for c, n in visible.items() if tokenizer.is_unknown(c)})
    culprits = ", ".join(f"{c!r} ×{n}" for c, n in unknown.most_common(8))
    return unknown.total() / max(1, sum(visible.values())), culprits


def repeats(split: Split) -> int:
    return len(split.table) - len(np.unique(split.column("text_hash")))


def length_histogram(split: Split) -> dict[str, int]:
    """Texts by their length in characters, in buckets that double."""
    powers = np.maximum(4, np.ceil(np.log2(split.column("length")))).astype(int)
    return {
        f"{2 ** (power - 1) + 1 if power > 4 else 1}-{2**power}": int(count)
        for power, count in enumerate(np.bincount(powers))
        if power >= powers.min()
    }


def _conflicts(split: Split) -> list[str]:
    _, first, inverse = np.unique(split.column("text_hash"), return_index=True, return_inverse=True)
    answers = split.column("answer_hash")
    differs = answers != answers[first[inverse]]
    return _rows("repeats of an earlier text with other labels", differs, split)


def _against_train(split: Split, train: Split) -> list[str]:
    seen = np.isin(split.column("text_hash"), train.column("text_hash"))
    lines = _rows("texts that are also in train, which flatters the score", seen, split)
    return lines + unknown_labels(split, train.profile.labels)


def seen_before(split: Split, learned: np.ndarray, train: Split) -> list[str]:
    """The texts that an earlier run learned. Those that are in train are reported as that."""
    seen = np.isin(split.column("text_hash"), np.setdiff1d(learned, train.text_hashes()))
    return _rows("texts that an earlier run trained on, which flatters the score", seen, split)


def unknown_labels(split: Split, trained_on: Iterable[str]) -> list[str]:
    unseen = sorted(set(split.profile.labels) - set(trained_on))
    more = f" and {len(unseen) - 10} more" if len(unseen) > 10 else ""
    return (
        [f"labels that train lacks, which count as misses: {unseen[:10]}{more}"] if unseen else []
    )


def _lopsided_labels(labels: Counter[str]) -> list[str]:
    if len(labels) == 1:
        return [f"there is only one label, {next(iter(labels))!r}"]
    once = sorted(label for label, count in labels.items() if count == 1)
    if once and labels.total() >= 50:
        return [f"labels used once, as a typing mistake or a cut-off file leaves: {once[:10]}"]
    return []


def _near_twins(labels: set[str]) -> list[str]:
    spellings = defaultdict(list)
    for label in sorted(labels):
        spellings[label.casefold()].append(label)
    return [f"labels that differ only in case: {s}" for s in spellings.values() if len(s) > 1]


def _rows(what: str, which: np.ndarray, split: Split) -> list[str]:
    rows = np.flatnonzero(which)
    places = split.places(rows[:PLACES_KEPT])
    return [finding(what, len(rows), split.name, places)] if len(rows) else []
