"""How long the page of `zhbert inspect` takes to write, and to open and draw in Chromium.

python benchmarks/inspection_page.py [--model MODEL_OR_RUN] [--tokens 128]
"""

import argparse
import tempfile
from pathlib import Path

from browsing import new_page, timed

from zhbert import inspect
from zhbert.configs.settings import Settings

SENTENCE = "南京市长江大桥是长江上的一座公路铁路两用桥。"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=Settings.model)
    parser.add_argument("--tokens", type=int, default=128)
    options = parser.parse_args()
    text = (SENTENCE * options.tokens)[: options.tokens - 2]
    with tempfile.TemporaryDirectory() as folder, new_page() as page:
        with timed("write"):
            path = inspect(options.model, text, output=Path(folder, "page.html"))
        print(f"{'size':12} {path.stat().st_size / 1e6:.1f} MB")
        with timed("all heads"):
            with timed("open"):
                page.goto(path.as_uri())
            page.wait_for_selector("#heads[aria-busy=false]")


if __name__ == "__main__":
    main()
