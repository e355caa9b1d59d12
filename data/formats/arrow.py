"""Parquet files and saved data sets. Class numbers come back as their names."""

from collections.abc import Iterator
from typing import Any

from ..notes import Malformed, Notes
from ..sources import Source


def rows(source: Source, notes: Notes) -> Iterator[dict[str, Any]]:
    import datasets
    import pyarrow as pa
    import pyarrow.parquet as pq

    def batches() -> Iterator[tuple[Any, Any]]:
        if (source.path / "state.json").exists():
            notes.format = "saved data set"
            saved = datasets.load_from_disk(str(source.path))
            yield from ((saved.features, b) for b in saved.with_format("arrow").iter(1024))
            return
        notes.format = "Parquet"
        for path in (file for file in source.files if file.name != "dataset_info.json"):
            with pq.ParquetFile(path) as file:
                features = datasets.Features.from_arrow_schema(file.schema_arrow)
                yield from ((features, batch) for batch in file.iter_batches(1024))

    number = 0
    try:
        for features, batch in batches():
            classes = {name: kind for name, kind in features.items() if "ClassLabel" in repr(kind)}
            for row in batch.to_pylist():
                number += 1
                notes.at = f":{number}"
                yield row | {name: _named(row[name], kind) for name, kind in classes.items()}
    except (pa.ArrowException, OSError) as error:
        raise Malformed(f"the data is damaged or cut off: {error}") from error


def _named(value: Any, feature: Any) -> Any:
    if isinstance(value, list):
        return [_named(item, feature.feature) for item in value]
    if isinstance(value, dict):
        return {key: _named(item, feature[key]) for key, item in value.items()}
    if value is None or not hasattr(feature, "names"):
        return value
    # Hub data sets mark a hidden answer with -1.
    return feature.names[value] if 0 <= value < len(feature.names) else None
