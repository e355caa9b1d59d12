"""Time and memory from a corpus file to training examples, first cold and then from the cache.

    python benchmarks/corpus_scale.py [--sentences 100000 1000000]

Each sentence joins parts of the bundled samples, so the corpus is not one sentence repeated.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from zhbert.configs.settings import Reading
from zhbert.data.formats import read
from zhbert.data.formats.ner import read_ner
from zhbert.data.notes import Notes
from zhbert.data.records import Record, Span, entity, spans_of, to_json
from zhbert.data.sources import SAMPLES, Source
from zhbert.data.tagging import Bioes

SCHEME = Bioes(["LOC", "ORG", "PER"])
PREPARE = """
import sys
from zhbert.configs.settings import Settings
from zhbert.tasks.preparing.prepare import prepare
prepare(sys.argv[1], Settings(train=sys.argv[2]), report=print)
"""


def sentences(count: int) -> Iterator[Record]:
    samples = list(read(Source.at(SAMPLES / "ner" / "train.jsonl"), read_ner, Reading(), Notes()))
    choose = random.Random(0)
    for _ in range(count):
        first, second = choose.choices(samples, k=2)
        text = first["text"] + second["text"][: choose.randrange(17)]
        shift = len(first["text"])
        later = [Span(s + shift, e + shift, label) for s, e, label in spans_of(second)]
        spans = spans_of(first) + [span for span in later if span.end <= len(text)]
        yield {"text": text, "entities": [entity(text, span) for span in spans]}


def as_columns(record: Record) -> str:
    tags = SCHEME.encode(spans_of(record), len(record["text"]))
    return "".join(f"{c} {SCHEME.names[t]}\n" for c, t in zip(record["text"], tags, strict=True))


def as_row(record: Record) -> str:
    return f"{record['text']}\t{len(record['entities'])}"


def measure(*arguments: str, cache: str) -> tuple[float, float]:
    """A whole Python process's seconds and peak gigabytes."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments], env=os.environ | {"ZHBERT_CACHE": cache}
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the measured process failed")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, nargs="+", default=[100_000, 1_000_000])
    formats = [
        ("ner", "columns", as_columns),
        ("ner", "jsonl", to_json),
        ("classify", "tsv", as_row),
    ]
    for count in parser.parse_args().sentences:
        for task, name, write in formats:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, f"train.{name}")
                with path.open("w", encoding="utf-8") as file:
                    file.writelines(write(record) + "\n" for record in sentences(count))
                cold, memory = measure("-c", PREPARE, task, str(path), cache=folder)
                warm, _ = measure("-c", PREPARE, task, str(path), cache=folder)
            print(
                f"{task:9}{name:8}{count:>10,} sentences  cold {cold:5.1f} s "
                f"({count / cold:6,.0f}/s, {memory:.2f} GB)  cached {warm:4.1f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
