import os
import shutil

import pytest
import torch
from helpers import FOLDERS, ROOT, write_corpus, write_model
from hypothesis import settings

import zhbert
from zhbert.data.tokenizer import Tokenizer
from zhbert.model.hub import find_model

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=80)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    marker = item.get_closest_marker("cuda")
    if marker and torch.cuda.device_count() < (cards := marker.kwargs.get("cards", 1)):
        pytest.skip(f"needs {cards} NVIDIA card(s)")


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    os.environ["ZHBERT_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    # Sums round alike only at the same thread count, and tiny models gain nothing from more.
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def tokenizer(tiny):
    return Tokenizer.load(tiny)


@pytest.fixture(scope="session")
def base(tiny, tmp_path_factory):
    """Settings for a quick run. 33 records in batches of 8 leave a last batch of one."""
    data = write_corpus(tmp_path_factory.mktemp("corpus"))
    exact = {"device": "cpu", "precision": "fp32"}
    return {"model": tiny, "data": data, "batch_size": 8, "epochs": 4, **exact}


@pytest.fixture(scope="session")
def trained(base, tmp_path_factory):
    """For each task, a run that has learned its toy corpus."""
    runs = {}
    for task in ("ner", "classify"):
        folder = tmp_path_factory.mktemp(task)
        data = write_corpus(folder / "data", task, train=200, dev=30, test=30)
        options = base | {"data": data, "epochs": 8, "lr": 3e-3, "max_length": 32}
        runs[task] = zhbert.train(task, output=folder / "run", **options)
    return runs


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    page, troubles = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda message: troubles.append(message.text))
    page.on("request", lambda r: r.is_navigation_request() or troubles.append(r.url))
    yield lambda path: page.goto(path.as_uri()) and page
    page.close()
    assert not troubles


@pytest.fixture(scope="session")
def pretrained():
    try:
        return find_model("google-bert/bert-base-chinese")
    except zhbert.UserError as error:
        pytest.skip(str(error))


@pytest.fixture
def clone(tmp_path):
    target, junk = tmp_path / "my clone", shutil.ignore_patterns("__pycache__")
    for folder in [*FOLDERS, "scripts"]:
        shutil.copytree(ROOT / folder, target / folder, symlinks=True, ignore=junk)
    for file in (".python-version", "pyproject.toml", "README.md", "train.sh"):
        shutil.copy(ROOT / file, target)
    return target
