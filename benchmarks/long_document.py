"""Time and peak memory of `zhbert predict` on one long document.

python benchmarks/long_document.py RUN [--characters 100000 1000000]
"""

import argparse
import tempfile
from pathlib import Path

from corpus_scale import measure, sentences


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--characters", type=int, nargs="+", default=[100_000, 1_000_000])
    options = parser.parse_args()
    for count in options.characters:
        with tempfile.TemporaryDirectory() as folder:
            text = "".join(record["text"] for record in sentences(count // 20))[:count]
            Path(folder, "document.txt").write_text(text, encoding="utf-8")
            files = ["--input", f"{folder}/document.txt", "--output", f"{folder}/out.jsonl"]
            taken, memory = measure("-m", "zhbert", "predict", options.run, *files, cache=folder)
        print(f"{len(text):>10,} characters  {taken:6.1f} s  {memory:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
