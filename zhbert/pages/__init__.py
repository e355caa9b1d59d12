"""What the HTML pages share. Each is one file that needs no network."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..configs.errors import refuse_existing, refuse_unwritable


def render(template: Path, **values: Any) -> str:
    pages = Environment(
        loader=FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    pages.filters["percent"] = lambda share: f"{100 * share:.2f}"
    pages.filters["count"] = "{:,}".format
    return pages.get_template(template.name).render(**values)


def check_new_page(path: Path) -> None:
    """Before the work, which can take long."""
    refuse_existing(path)
    refuse_unwritable(path.parent, path)


def write_new(path: Path, page: str) -> None:
    with path.open("x", encoding="utf-8", errors="backslashreplace") as output:
        output.write(page)


def title_of(model: Path) -> str:
    """A run's `model/` goes by its run's name."""
    folder = model.resolve()
    return (folder.parent if folder.name == "model" else folder).name
