"""Headers: which row of a file holds them, and which of Railcast's columns each one names."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from enum import IntEnum
from statistics import median_high
from typing import NamedTuple

from railcast.files.fields import Job, fields_of
from railcast.files.settings import FileSettings
from railcast.files.units import parse_unit, units_like

SEARCH_ROWS = 100  # the header is among a file's first rows

_BRACKET = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]")
_LETTER = re.compile(r"[^\W\d_]")
_FITTING_WIDTH = 3  # being as wide as the table counts as much as this many known headers
_SHORTEST_STEM = 4


class Claim(IntEnum):
    """Why a header is taken for a column, the best reason first."""

    CONFIGURED_EXACTLY = 0
    CONFIGURED = 1
    OWN_NAME = 2
    USUAL = 3
    USUAL_WITH_UNIT = 4


class Header(NamedTuple):
    """A header taken apart: "Speed [Km/h]" is speedkmh, speed, km/h and Km/h."""

    key: str
    stem: str
    unit: str | None
    bracket: str | None

    @classmethod
    def parse(cls, text: str) -> "Header":
        text = unicodedata.normalize("NFKC", text).strip()
        if bracketed := _BRACKET.fullmatch(text):
            return cls(_key(text), _key(bracketed[1]), parse_unit(bracketed[2]), bracketed[2])
        for gap in re.finditer(r"^|[\s_,/]", text):
            if unit := parse_unit(text[gap.end() :]):
                return cls(_key(text), _key(text[: gap.start()]), unit, None)
        return cls(_key(text), _key(text), None, None)


class Vocabulary:
    """The headers known for one job: Railcast's own, the usual ones, and the config's."""

    def __init__(self, job: Job, settings: FileSettings) -> None:
        self.fields = fields_of(job)
        self._usual = {
            _key(header): name
            for name, field in self.fields.items()
            for header in (*field.headers, name)
        }
        self._configured = [
            (name, text, _key(text))
            for name in self.fields
            for text in settings.column(name).headers
        ]

    def claims(self, text: str) -> dict[str, Claim]:
        """The columns that the header `text` names. A config may name it for several."""
        header = Header.parse(text)
        unitless = header.stem if header.unit else header.key
        if configured := {
            name: Claim.CONFIGURED_EXACTLY if wanted == text else Claim.CONFIGURED
            for name, wanted, key in self._configured
            if wanted == text or (key and key in (header.key, unitless))
        }:
            return configured
        if name := self._usual.get(header.key):
            return {name: Claim.OWN_NAME if header.key == _key(name) else Claim.USUAL}
        if name := self._usual.get(header.stem):
            unit = self.fields[name].unit
            if header.unit in units_like(unit) or (not unit and header.bracket):
                return {name: Claim.USUAL_WITH_UNIT}
        return {}

    def looks_known(self, text: str) -> bool:
        """Whether a user might expect this header to be read as one of Railcast's columns."""
        header = Header.parse(text)
        stems = ("acc", *(key for key in self._usual if len(key) >= _SHORTEST_STEM))
        return bool(
            header.unit
            or self.claims(text)
            or any(stem in header.key for stem in stems)
            or get_close_matches(header.stem, stems, 1, cutoff=0.8)
        )

    def find_header(self, rows: Sequence[Sequence[str]]) -> tuple[int, int]:
        """How much the likeliest of a file's first rows looks like its header, and which it is.

        Titles and export details come before it, so it is the row of words that names the most
        known columns and is as wide as the rows at the end.
        """
        body = [row for row in rows if trimmed(row)]
        body = body[len(body) // 2 :] or [[]]
        least = median_high(len(trimmed(row)) for row in body)
        most = median_high(len(row) for row in body)

        def score(row: Sequence[str]) -> int:
            cells = [cell.strip() for cell in row if cell.strip()]
            words = [cell for cell in cells if _LETTER.search(cell) and not cell[0].isdigit()]
            known = sum(bool(self.claims(word)) for word in words)
            fits = 1 < least <= len(trimmed(row)) <= most and 2 * len(words) > least
            return known + _FITTING_WIDTH * fits

        scores = [score(row) for row in rows] or [0]
        return max(scores), scores.index(max(scores))


def is_units_row(row: Sequence[str]) -> bool:
    """Whether the row below the header holds units, not data."""
    has_number = any(re.fullmatch(r"[-+.,\d\s]*\d\s*", cell) for cell in row)
    return not has_number and any(parse_unit(cell) for cell in row)


def trimmed(row: Sequence[str]) -> Sequence[str]:
    """A row without the blank cells at its end."""
    end = len(row)
    while end and not row[end - 1].strip():
        end -= 1
    return row[:end]


def _key(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())
