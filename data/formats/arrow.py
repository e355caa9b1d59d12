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
        for path in source.files:
            with pq.ParquetFile(path) as file:
                features = datasets.Features.from_arrow_schema(file.schema_arrow)
                yield from ((features, batch) for batch in file.iter_batches(1024))

    number = 0
    try:
        for features, batch in batches():
            classes = {
                column: names
                for column, feature in features.items()
                if (names := getattr(getattr(feature, "feature", feature), "names", None))
            }
            for row in batch.to_pylist():
                number += 1
                notes.at = f":{number}"
                yield row | {column: _name(row[column], names) for column, names in classes.items()}
    except (pa.ArrowException, OSError) as error:
        raise Malformed(f"the data is damaged or cut off: {error}") from error


def _name(number: Any, names: list[str]) -> Any:
    if isinstance(number, list):
        return [_name(item, names) for item in number]
    # Hub data sets mark a hidden answer with -1.
    return names[number] if number is not None and 0 <= number < len(names) else None
