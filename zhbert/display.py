"""Results as a person reads them. Users' text goes in as `Text`, so it is never read as markup."""

from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from .data import check
from .data.records import Record
from .data.splits import Split
from .data.tokenizer import Tokenizer
from .tasks.scoring.metrics import Scores, headline

_LABEL_SCORES = ("precision", "recall", "f1")
_MOST_LABELS_SHOWN, _LONGEST_SHOWN = 100, 80


def show_scores(title: str, scores: Scores) -> None:
    shares = [f"{name} {value}" for name, value in headline(scores).items()]
    print(f"\n{_printable(title)}: {', '.join(shares)}")
    if "per_label" not in scores:
        return
    header, labels = ["label", *_LABEL_SCORES, "support"], scores["per_label"]
    rows = [
        [label, *(f"{100 * row[name]:.2f}" for name in _LABEL_SCORES), f"{row['support']:,}"]
        for label, row in labels.items()
    ]
    if "interval" in scores:
        header.append("f1, 95% interval")
        rows = [[*row, _between(labels[row[0]]["interval"])] for row in rows]
    _table(header, rows)


def show_evaluation(title: str, scores: Scores, metric: str) -> None:
    show_scores(title, scores)
    strict = "strict " * ("conll" in scores)
    print(
        f"{strict}{metric} {100 * scores[metric]:.2f}, "
        f"95% bootstrap interval {_between(scores['interval'])}"
    )
    if "conll" in scores:
        print(f"lenient CoNLL f1 (seqeval's default mode) {100 * scores['conll']['f1']:.2f}")
    print(f"calibration error of the scores: {100 * scores['calibration']['error']:.2f} points")


def _between(interval: Sequence[float]) -> str:
    return " to ".join(f"{100 * end:.2f}" for end in interval)


def show_predictions(examples: Iterable[tuple[str, list[Record]]]) -> None:
    for text, found in examples:
        answers = [
            f"{text[answer.get('start', 0) : end]} {answer['label']} {answer['score']:.2f}".strip()
            for answer in found
            if (end := answer.get("end", 0)) <= _LONGEST_SHOWN
        ]
        opening = text[:_LONGEST_SHOWN].replace("\n", "  ") + "…" * (len(text) > _LONGEST_SHOWN)
        print(f"{_printable(opening)}\n    {_printable(' | '.join(answers)) or '-'}")


def show_corpus(splits: Mapping[str, Split], tokenizer: Tokenizer) -> None:
    for name, split in splits.items():
        profile, lengths = split.profile, split.column("length")
        rate, culprits = check.unknown_characters(split, tokenizer)
        facts = {
            "format": ", ".join(filter(None, [split.notes.format, split.notes.encoding])),
            "records": f"{len(split):,}, of which {check.repeats(split):,} repeat an earlier text",
            "labelled": profile.labels
            and f"{profile.labels.total():,} times, with {len(profile.labels):,} labels",
            "overlapping": profile.overlapping and f"{profile.overlapping:,} entities",
            "unanswered": profile.unanswered and f"{profile.unanswered:,} records",
            "characters": f"mean {lengths.mean():.1f}, most {lengths.max():,}",
            "[UNK]": f"{rate:.3%} of the characters{': ' * bool(culprits)}{culprits}",
        }
        print(f"\n{name}: {split.name}" if len(splits) > 1 else f"\n{split.name}")
        for what, fact in facts.items():
            if fact:
                print(f"  {what:12} {_printable(str(fact))}")
        if commonest := dict(profile.labels.most_common(_MOST_LABELS_SHOWN)):
            _bars("label", commonest, profile.labels.total())
        _bars("characters", check.length_histogram(split), len(split))
    problems = check.problems(splits, tokenizer)
    print("Findings:" if problems else "Found no problems.")
    for problem in problems:
        print(f"  {_printable(problem)}")


def _bars(title: str, counts: Mapping[str, int], total: int) -> None:
    rows = [
        [name, f"{count:,}", f"{count / total:.1%}", f"{'█' * round(30 * count / total):30}"]
        for name, count in counts.items()
    ]
    _table([title, "count", "share", ""], rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    numbers = (Column(name, justify="right" if name else "left") for name in header[1:])
    table = Table(Column(header[0], overflow="fold"), *numbers, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*(Text(_printable(cell)) for cell in row))
    Console().print(table)


def _printable(text: str) -> str:
    """A control character in a corpus must not drive the terminal."""
    return "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in text)
