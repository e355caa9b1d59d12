"""From a recipe and flags to checked settings: defaults < recipe < flags."""

import difflib
import os
from collections.abc import Collection, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import yaml

from .errors import UserError
from .settings import DATA_SOURCES, Switch, flag

PathLike = str | os.PathLike[str]
RECIPES = Path(__file__).parent


def overlay(base: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """`given` wins, also over the settings of `base` that say the same thing in another way."""
    replaced: set[str] = set()
    if given.get("train") or given.get("data"):
        replaced |= set(DATA_SOURCES)
    if given.get("epochs"):
        replaced.add("max_steps")
    return {name: value for name, value in base.items() if name not in replaced} | dict(given)


def validate[Group](group: type[Group], values: Mapping[str, Any]) -> Group:
    from pydantic import TypeAdapter, ValidationError

    declared = {setting.name: setting for setting in fields(group)}  # type: ignore[arg-type]
    plain = {}
    for name, value in values.items():
        if name not in declared:
            near = difflib.get_close_matches(name, declared, n=1)
            hint = f" Did you mean {near[0]}?" if near else ""
            raise UserError(f"There is no setting called {name!r}.{hint}")
        if name == "gpus" and isinstance(value, list | tuple):
            value = "".join(f"{card}," for card in value)
        if isinstance(value, bool) and declared[name].type == Switch:  # as YAML reads on and off
            value = "on" if value else "off"
        if isinstance(value, os.PathLike | int) and declared[name].type in (str, str | None):
            value = str(value)
        if value == "":  # An unset shell variable must not mean "use the default".
            raise UserError(f"{flag(name)} is empty.")
        if value is not None:
            plain[name] = value
    try:
        return TypeAdapter(group).validate_python(plain)
    except ValidationError as error:
        problems = (f"{flag(str(e['loc'][0]))} {e['input']}: {e['msg']}." for e in error.errors())
        raise UserError("\n".join(problems)) from error


def read_recipe(recipe: str | Path, task: str | None, tasks: Collection[str]) -> dict[str, Any]:
    """A YAML file of settings, or the name of one in this folder.

    Settings under a task's name are for that task alone, and win over the others.
    """
    path = Path(recipe) if Path(recipe).is_file() else RECIPES / f"{recipe}.yaml"
    if not path.is_file():
        names = ", ".join(sorted(known.stem for known in RECIPES.glob("*.yaml")))
        raise UserError(f"--config {recipe}: there is no such file. The bundled recipes: {names}.")
    try:
        values = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from error
    shared = _lines(values, path)
    own = {name: _lines(shared.pop(name), path) for name in tasks if name in shared}
    return overlay(shared, own.get(task or "", {}))


def _lines(values: Any, path: Path) -> dict[str, Any]:
    if not isinstance(values, dict):
        raise UserError(f"{path}: a recipe is lines of `setting: value`, such as `epochs: 3`.")
    return {str(name).replace("-", "_"): value for name, value in values.items()}
