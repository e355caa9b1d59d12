"""The docs' snippets run, and their links lead somewhere."""

import doctest
import re
import sys

import pytest
from helpers import FILLERS, ROOT, finish, flags, metrics, ner_records, start

import zhbert

DOCS = ROOT / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_walkthrough_prints_what_it_shows(pretrained):
    snippets = blocks("walkthrough.md", "pycon")
    assert snippets == blocks("walkthrough.zh-CN.md", "pycon")
    session = doctest.DocTestParser().get_doctest("".join(snippets), {}, "walkthrough", None, 0)
    failed, tried = doctest.DocTestRunner().run(session, out=sys.stdout.write)
    assert not failed and tried > 40


def test_watching_from_python(pretrained, trained, capsys):
    watching, ablating = blocks("inspect.md", "python")
    exec(watching, names := {"zhbert": zhbert, "run": trained["ner"]})
    assert names["layer"].probabilities.shape == (1, 12, 5, 5)
    exec(ablating.replace("11: range(12)", "1: range(4)"), names)  # in the tiny model's sizes
    assert "'entities'" in capsys.readouterr().out


def test_the_model_alone(pretrained):
    exec(*blocks("model.md", "python"), names := {})
    assert names["states"].shape == (1, 5, 768)


def test_the_new_task_learns(clone, tiny, tmp_path):
    script, entry = blocks("new-task.md", "python")
    (clone / "tasks" / "segment.py").write_text(script)
    registry = clone / "tasks" / "registry.py"
    registry.write_text(registry.read_text().replace("TASKS = {\n", "TASKS = {\n" + entry))
    lines = (re.sub(f"({'|'.join(FILLERS)}|。)", r" \1 ", r["text"]) for r in ner_records(200))
    (words := tmp_path / "words.txt").write_text("\n".join(lines))
    options = flags(train=words, model=tiny, lr=3e-3, epochs=8, max_length=16, device="cpu")
    finish(start("train", "segment", *options, "--output", tmp_path / "run", cwd=clone))
    assert metrics(tmp_path / "run")["dev"]["f1"] > 0.9


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *DOCS.glob("*.md")], ids=lambda p: p.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert not [target for target in targets if not (page.parent / target).exists()]
