"""The repository as a whole: its layers, its wheel and train.sh."""

import ast
import os
import shlex
import subprocess
import sys
import zipfile
from dataclasses import fields
from graphlib import TopologicalSorter

import pytest
from helpers import FOLDERS, ROOT, finish, flags, metrics

from zhbert.configs.settings import Settings

SOURCES = [
    path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py") if path == path.resolve()
]
MAY_IMPORT = {
    "configs": set(),
    "model": {"configs"},
    "data": {"configs"},
    "tasks": {"configs", "model", "data"},
}


def name_of(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return parts if parts[0] == "zhbert" else ("zhbert", *parts)


def imports(path):
    package = name_of(path)[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            module = node.module.split(".") if node.module else []
            yield from ([*base, *module, alias.name] for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_run_one_way(folder):
    found = [name for path in (ROOT / folder).rglob("*.py") for name in imports(path)]
    assert {name[1] for name in found if name[0] == "zhbert"} - {folder} == MAY_IMPORT[folder]
    assert "transformers" not in {name[0] for name in found}


def test_no_file_imports_itself_by_way_of_others():
    files = {tuple(part for part in name_of(p) if part != "__init__"): p for p in SOURCES}

    def homes(path):
        for name in map(tuple, imports(path)):
            yield from [known for known in (name, name[:-1]) if known in files][:1]

    graph = {name: set(homes(path)) for name, path in files.items()}
    assert ("zhbert", "model", "attention") in graph["zhbert", "model", "bert"]
    TopologicalSorter(graph).prepare()  # A cycle is an error, which lists its files.


def test_every_setting_is_read_somewhere():
    nodes = [node for path in SOURCES for node in ast.walk(ast.parse(path.read_text()))]
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    assert {setting.name for setting in fields(Settings)} <= attributes


def test_the_trainer_knows_no_task_by_name():
    found = [name for path in (ROOT / "tasks" / "trainer").rglob("*.py") for name in imports(path)]
    assert {n[2] for n in found if n[:2] == ["zhbert", "tasks"]} == {
        "trainer",
        "task",
        "scoring",
    }


@pytest.fixture
def users_folder(tmp_path):
    (tmp_path / "my work").mkdir()
    for name in ("model", "data", "tasks", "configs"):
        (tmp_path / "my work" / f"{name}.py").write_text("raise SystemExit('imported by mistake')")
    return tmp_path / "my work"


def run(command, cwd, **env):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return finish(subprocess.Popen(command, cwd=cwd, env=inherited | env, **pipes))


def test_the_wheel_is_whole_and_trains_on_two_processes(clone, users_folder, tiny, tmp_path):
    expected = {
        "zhbert/" + str(path.relative_to(clone)).removeprefix("zhbert/")
        for folder in FOLDERS
        for path in (clone / folder).rglob("*")
        if path.is_file()
    }
    build = "import setuptools.build_meta as backend; backend.build_wheel('dist')"
    run([sys.executable, "-c", build], clone)
    with zipfile.ZipFile(next(clone.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected
        wheel.extractall(tmp_path / "site")
    options = flags(model=tiny, gpus=2, device="cpu", max_steps=2, output="run")
    command = [sys.executable, "-m", "zhbert", "train", "classify", *options]
    run(command, users_folder, PYTHONPATH=str(tmp_path / "site"))
    assert metrics(users_folder / "run")["test"]["support"] == 60
    assert str(tmp_path / "site") in (users_folder / "run" / "config.yaml").read_text()


def test_train_sh_from_elsewhere_and_the_command_it_suggests(clone, users_folder, tiny):
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"  # noqa: PTH120
    options = shlex.join(flags(model=tiny, max_steps=2, output="my run", device="cpu"))
    out, err = run(
        ["bash", "-c", f"bash '../my clone/train.sh' ner {options}"], users_folder, PATH=path
    )
    assert "precision" in out and "PER" in out and not (clone / ".venv").exists()
    suggested, _ = run(["bash", "-c", err.splitlines()[-1]], users_folder)
    assert suggested.startswith('{"text": "林岚')


@pytest.mark.parametrize("target", [sys.executable, "/uninstalled/python"], ids=["old", "gone"])
def test_an_environment_without_a_fit_python_is_named_and_kept(clone, target):
    version = (ROOT / ".python-version").read_text().strip()
    project = clone / "pyproject.toml"
    assert f'requires-python = ">={version}"' in project.read_text()
    project.write_text(project.read_text().replace(f'python = ">={version}"', 'python = ">=3.99"'))
    (clone / ".python-version").write_text("3.99\n")
    python = clone / ".venv" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.symlink_to(target)
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"  # noqa: PTH120
    command = ["bash", clone / "train.sh", "ner", "--help"]
    result = subprocess.run(command, env={"PATH": path}, capture_output=True, text=True)
    assert result.returncode == 2 and "3.99 or later. Delete it" in result.stderr
    assert python.is_symlink()
