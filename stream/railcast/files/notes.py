"""What a reader did that the user should know of: all that it dropped, changed or assumed."""

from collections.abc import Iterable, Iterator, Sequence

_NAMES_LISTED = 8


class Notes:
    """Lines about one file. A fault that recurs is one line, with a count."""

    def __init__(self, about: str) -> None:
        self._about = about
        self._tallies: dict[str, tuple[int, str]] = {}

    def add(self, text: str) -> None:
        self._tallies[text] = (0, "")

    def count(self, what: str, times: int, first: str) -> None:
        so_far, first = self._tallies.get(what, (0, first))
        self._tallies[what] = (so_far + times, first)

    def __iter__(self) -> Iterator[str]:
        for text, (times, first) in list(self._tallies.items()):
            tally = f": {times:,} (first at {first})" if times else ""
            yield f"{self._about}: {text}{tally}"


def listed(names: Iterable[object]) -> str:
    """Names from a user's file, quoted; only the first few of many."""
    quoted: Sequence[str] = [repr(name) for name in names]
    more = len(quoted) - _NAMES_LISTED
    return ", ".join(quoted[:_NAMES_LISTED]) + (f" and {more} more" if more > 0 else "")
