"""Lines for the page to draw, with their points scaled to a box of 100 by 100."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

MOST_POINTS = 150


class Chart(NamedTuple):
    title: str
    x_title: str
    x_ticks: list[str]  # evenly spaced, from edge to edge
    y_ticks: list[str]
    points: list[tuple[float, float, str]]  # x, y from the top, and what pointing there shows


def learning_curves(folder: Path, metric: str) -> list[Chart]:
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    if not folder.is_dir():
        return []
    events = EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload()
    charts = []
    for tag, title, scale in (
        ("train/loss", "Training loss", 1),
        (f"dev/{metric}", f"Dev {metric}", 100),
    ):
        if tag not in events.Tags()["scalars"]:
            continue
        # Where a resumed run took a step again, the later value stands.
        series = np.array(sorted({e.step: scale * e.value for e in events.Scalars(tag)}.items()))
        parts = np.array_split(series, min(len(series), MOST_POINTS))
        steps, values = np.array([(part[-1, 0], part[:, 1].mean()) for part in parts]).T
        notes = [
            f"step {step:,.0f}: {value:.4g}" for step, value in zip(steps, values, strict=True)
        ]
        if scale == 1:  # A loss falls by factors of ten.
            values = np.log10(values.clip(min=1e-6))
        low = np.floor(values.min())
        high = max(np.ceil(values.max()), low + 1)
        levels = np.linspace(low, high, int(high - low) + 1 if scale == 1 else 3)
        charts.append(
            Chart(
                title,
                "step",
                [f"{step:,.0f}" for step in np.linspace(0, steps[-1], 3)],
                [f"{10**level if scale == 1 else level:g}" for level in levels],
                _points(steps / steps[-1], (values - low) / (high - low), notes),
            )
        )
    return charts


def reliability_chart(title: str, bins: list[dict[str, Any]]) -> Chart:
    notes = [
        f"{b['count']:,} with mean score {b['score']:.2f}: {b['right']:.0%} right" for b in bins
    ]
    x, y = (np.array([b[name] for b in bins]) for name in ("score", "right"))
    ticks = ["0", "0.5", "1"]
    return Chart(title, "score", ticks, ticks, _points(x, y, notes))


def _points(x: np.ndarray, y: np.ndarray, notes: list[str]) -> list[tuple[float, float, str]]:
    return list(
        zip((100 * x).round(2).tolist(), (100 - 100 * y).round(2).tolist(), notes, strict=True)
    )
