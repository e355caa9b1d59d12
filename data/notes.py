"""What was repaired or skipped on the way through a file, and where."""

from dataclasses import dataclass, field

PLACES_KEPT = 3


class Malformed(Exception):
    """The current place in a file cannot be read. Whoever opened the file adds the place."""


class Unlabelled(Malformed):
    """A text without its answer, as in the test files of many benchmarks."""


@dataclass
class Notes:
    at: str = ""  # the current place, as it follows the file's name: ":12"
    format: str = ""
    encoding: str = ""
    counts: dict[str, int] = field(default_factory=dict)
    places: dict[str, list[str]] = field(default_factory=dict)

    def add(self, what: str, at: str | None = None) -> None:
        self.counts[what] = self.counts.get(what, 0) + 1
        places, at = self.places.setdefault(what, []), self.at if at is None else at
        if len(places) < PLACES_KEPT and at not in places:
            places.append(at)

    def lines(self, file: str) -> list[str]:
        return [finding(what, n, file, self.places[what]) for what, n in self.counts.items()]


def finding(what: str, count: int, file: str, places: list[str]) -> str:
    return f"{what}: {count:,} (first at {file}{', '.join(places)})"
