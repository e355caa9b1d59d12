"""Label Studio's full export, flattened to the rows of its JSON-MIN export."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..notes import Malformed, Notes


def flatten(rows: Iterable[dict[str, Any]], control: str, notes: Notes) -> Iterator[dict[str, Any]]:
    """`control` is "labels" for spans or "choices" for classes. Other rows pass through."""
    for row in rows:
        if not isinstance(row.get("data"), dict):
            yield row
            continue
        try:
            values = _values(row.get("annotations") or row.get("completions") or [], notes)
            label = [value for value in values or () if control in value]
            if control == "choices":
                label = [name for value in label if "start" not in value for name in value[control]]
        except (AttributeError, KeyError, TypeError) as error:
            raise Malformed(f"this is not a whole Label Studio task ({error!r}).") from error
        if values is None:
            notes.add("tasks that nobody has labelled, skipped")
        elif not label and any("start" in value for value in values):
            raise Malformed(f"this task marks spans, and has no {control}. Is the task right?")
        elif len(row["data"]) == 1:
            yield {"text": next(iter(row["data"].values())), "label": label}
        else:
            yield row["data"] | {"label": label}


def _values(attempts: list[dict[str, Any]], notes: Notes) -> list[Any] | None:
    done = [attempt for attempt in attempts if not attempt.get("was_cancelled")]
    if not done:
        return None
    if len(done) > 1:
        notes.add("tasks labelled more than once, read by the ground truth or the last")
    chosen = next((attempt for attempt in done if attempt.get("ground_truth")), done[-1])
    return [part["value"] for part in chosen["result"] if isinstance(part.get("value"), dict)]
