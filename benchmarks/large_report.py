"""How long a report takes to write, to open in Chromium and to filter.

    python benchmarks/large_report.py [--sentences 50000]

The sentences are the bundled sample's, repeated. A fifth of the entities get a made-up error.
"""

import argparse
import random
import tempfile
from pathlib import Path

from browsing import new_page, timed
from tokenizers import Tokenizer as Pieces
from tokenizers.models import WordPiece

from zhbert.configs.settings import Reading
from zhbert.data.formats import read
from zhbert.data.formats.ner import read_ner
from zhbert.data.notes import Notes
from zhbert.data.records import Record
from zhbert.data.sources import SAMPLES, Source
from zhbert.data.tokenizer import Tokenizer
from zhbert.report import write_report
from zhbert.tasks.ner import Ner

PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def prediction(gold: Record) -> Record:
    entities = []
    for entity in gold["entities"]:
        errors = [{"label": "OTHER"}, {"start": max(0, entity["start"] - 1)}]
        error = random.choice(errors) if random.random() < 0.2 else {}
        entities.append(entity | error | {"score": random.random()})
    return {"entities": entities}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=50_000)
    count = parser.parse_args().sentences
    random.seed(0)
    sample = list(
        read(Source.at(str(SAMPLES / "ner" / "train.jsonl")), read_ner, Reading(), Notes())
    )
    pairs = [(gold | {"place": ":1"}, prediction(gold)) for gold in random.choices(sample, k=count)]
    task = Ner(Tokenizer(Pieces(WordPiece({"[UNK]": 0, "[CLS]": 1, "[SEP]": 2}))), [], 512)
    with tempfile.TemporaryDirectory() as folder, new_page() as page:
        path = Path(folder, "report.html")
        with timed("write"):
            write_report(path, task, path.parent, "test.jsonl", pairs)
        print(f"{'size':12} {path.stat().st_size / 1e6:.1f} MB")
        with timed("open"):
            page.goto(path.as_uri())
            page.evaluate(PAINTED)
        with timed("search"):
            page.fill("[name=search]", "大学")
            page.evaluate(PAINTED)
        print(f"{'found':12} {page.text_content('output')}")


if __name__ == "__main__":
    main()
