"""Corpora that download by name: some from their authors, and data sets on the Hub."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from ..configs.errors import UserError
from .cache import cache_folder, cached, key_of


class Corpus(NamedTuple):
    address: str  # pinned to a commit
    sha256: dict[str, str]
    credit: str
    licence: str
    saved_as: Mapping[str, str] = {}  # for files whose names do not say their split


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
    "ocnli": Corpus(
        f"{_GITHUB}/CLUEbenchmark/OCNLI/b53efdee17257a5c33993cf6fcf8ffff0497ea0e/data/ocnli/",
        {
            "train.10k.json": "b8a0b7b72f62eb8d47a4d21ba34c4948bf2bdf5fde649a964ef3779504c7ab81",
            "dev.json": "001ded235d73a18dac68a45a38cd5f9b3f9311fa4246df623e199422c073ddc5",
        },
        "Hai Hu et al., OCNLI, Findings of EMNLP 2020; its training subset of 10,000",
        "CC BY-NC 2.0",
    ),
    "cmrc2018": Corpus(
        f"{_GITHUB}/ymcui/cmrc2018/c0eb1b6ba219847457e6af3180da722bbeb656af/squad-style-data/",
        {
            "cmrc2018_trial.json": (
                "f3fae95b57da8e03afb2b57467dd221417060ef4d82db13bf22fc88589f3a6f3"
            ),
            "cmrc2018_dev.json": "e9ff74231f05c230c6fa88b84441ee334d97234cbb610991cd94b82db00c7f1f",
        },
        "Yiming Cui et al., EMNLP-IJCNLP 2019; its trial split serves for training",
        "CC BY-SA 4.0",
        {"cmrc2018_trial.json": "train.json"},
    ),
    "c3": Corpus(
        f"{_GITHUB}/nlpdata/c3/1f41682ebb684d63afe7c583c8f38e137fc8a826/data/",
        {
            "c3-d-train.json": "baf81f327dee84c6f451c9a4dd662e6193c67473b8791ffb72cce75cdb528f20",
            "c3-d-dev.json": "8c7054930a40aeb288ad7c51c42fa93d54aef678ccab29c75d46a7432f4f6278",
            "c3-d-test.json": "e9920491b31f9d00ecf31e51727b495dd6b0d05f4a96f273a343e81b6775a8f0",
        },
        "Kai Sun, Dian Yu, Dong Yu and Claire Cardie, TACL 2020; its dialogue half",
        "non-commercial research only",
    ),
    "songci": Corpus(
        f"{_GITHUB}/chinese-poetry/chinese-poetry/99ebbef7e1345c0985c44b9fd96a3f9e776f117b/"
        "%E5%AE%8B%E8%AF%8D/",
        {
            "ci.song.0.json": "7761bc5ef50305753ea3dcea9e1ef3164e153e3ee366169e9c5a9a7d85b21b22",
            "ci.song.1000.json": "5f79a2d9011e6d414f04e51176c5d4f4c762fd784dce98b035968367b6f2ef4e",
            "ci.song.2000.json": "f700d8e14df62d371dfba7ce18bf1641c304540907b26b68d356c4b6b256fe8d",
        },
        "the chinese-poetry project (JackeyGao and contributors); 1,000 poems a split",
        "MIT",
        {
            "ci.song.0.json": "train.json",
            "ci.song.1000.json": "dev.json",
            "ci.song.2000.json": "test.json",
        },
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
            local = corpus.saved_as.get(file, file)
            pooch.retrieve(corpus.address + file, f"sha256:{digest}", local, folder)
        except (OSError, ValueError) as error:
            raise UserError(
                f"Cannot download {corpus.address}{file}: {error}\n"
                f"Get {', '.join(corpus.sha256)} another way, and pass --data FOLDER, "
                "or --train, --dev and --test."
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
