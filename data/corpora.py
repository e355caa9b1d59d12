"""Corpora that download by name: three from their authors, and data sets on the Hub."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..configs.errors import UserError
from .cache import cache_folder, cached, key_of


class Corpus(NamedTuple):
    address: str  # pinned to a commit
    sha256: dict[str, str]
    credit: str
    licence: str


_GITHUB = "https://raw.githubusercontent.com"
CORPORA = {
    "resume": Corpus(
        f"{_GITHUB}/jiesutd/LatticeLSTM/24d17f4270f11d2f75046789d8b67eaa2b907dce/ResumeNER/",
        {
            "train.char.bmes": "93b9bb0be5dd4730121587f9dc1378de3fbbe55cba1c575edec271f822c27be7",
            "dev.char.bmes": "1b0d67153e6e8543e9444936ed1b107bd843078c282533898085e1a9aa293952",
            "test.char.bmes": "c4a9f42622819a4b59f66e184d446ebfa89b2f1dbba06e11d70675e59fe7e79b",
        },
        'Yue Zhang and Jie Yang, "Chinese NER Using Lattice LSTM", ACL 2018',
        "none stated",
    ),
    "weibo": Corpus(
        f"{_GITHUB}/hltcoe/golden-horse/7a73c08e45ed94312af4ef2d97cc35a47d029e99/data/",
        {
            "weiboNER_2nd_conll.train": (
                "4e8954c54ab33b0afc9a8abb85715c47422645cc6d1b49fdb24540f4a427e997"
            ),
            "weiboNER_2nd_conll.dev": (
                "e72730d83aac680505280b6301c879b3ba470d29ac308979d48cdc58ee4907cc"
            ),
            "weiboNER_2nd_conll.test": (
                "faaf6c0ebde5348b935cfd5c89f0f22c9e0779d60667d8b5efbc647b6707d50e"
            ),
        },
        "Nanyun Peng and Mark Dredze, EMNLP 2015; revised by Hangfeng He and Xu Sun",
        "annotations CC BY-SA 3.0; the messages follow Weibo's terms of service",
    ),
    "tnews": Corpus(
        f"{_GITHUB}/CLUEbenchmark/FewCLUE/62a02c6f31cf32814cfe522f78ef088228840f8d/datasets/tnews/",
        {
            "train_few_all.json": (
                "261c91076d36a2e64bad671719cbeccbfce8e7032716de4dbb495bccbb971c15"
            ),
            "dev_few_all.json": "8aa37d994fa6148e673c1357a44ee1409cab0220f773b55dd8e5733446804725",
            "test_public.json": "19909c69baee76687f0ffeb73b5eac642e77a32a8fe661325c6f9338ca9e4c99",
        },
        "Liang Xu et al., FewCLUE, 2021",
        "none stated",
    ),
}


def download(name: str, say: Callable[[str], None]) -> Path:
    """The folder that holds the corpus's splits."""
    if name.lower() in CORPORA:
        return _from_authors(name.lower(), say)
    # A mistyped local path must not be sent to the Hub, or be answered by a stranger's data.
    match = re.fullmatch(r"(\w[\w.-]*)/([\w.-]+)(?::([\w.-]+))?", name, re.ASCII)
    if not match or Path(match[1]).exists() or re.search(r"\.[A-Za-z]+$", name):
        raise UserError(
            f"{name}: there is no such file or folder. Names that download: "
            f"{', '.join(CORPORA)}, and a Hub data set's OWNER/NAME or OWNER/NAME:SUBSET."
        )
    return _from_hub(f"{match[1]}/{match[2]}", match[3])


def _from_authors(name: str, say: Callable[[str], None]) -> Path:
    import pooch

    corpus, folder = CORPORA[name], cache_folder() / "corpora" / name
    say(f"The {name} corpus: {corpus.credit}. Licence: {corpus.licence}.")
    for file, digest in corpus.sha256.items():
        try:
            pooch.retrieve(corpus.address + file, f"sha256:{digest}", file, folder)
        except (OSError, ValueError) as error:
            raise UserError(
                f"Cannot download {corpus.address}{file}: {error}\n"
                f"Get {', '.join(corpus.sha256)} another way, and pass --data FOLDER."
            ) from error
    return folder


def _from_hub(name: str, subset: str | None) -> Path:
    import datasets

    try:
        splits = datasets.load_dataset(name, subset)
    except Exception as error:  # Builders and the HTTP library each have their own.
        raise UserError(
            f"{name} is not a folder here, and did not load as a Hub data set: {error}\n"
            "If huggingface.co is out of reach, set HF_ENDPOINT to a mirror."
        ) from error
    key = key_of(name, [split._fingerprint for split in splits.values()])
    return cached(name.replace("/", "--"), key, splits.save_to_disk)
