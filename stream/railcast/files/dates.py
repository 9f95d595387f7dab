"""Dates and times as exports write them. Day and month are never guessed."""

from collections.abc import Iterable

import polars as pl

from railcast.files.cells import each_distinct
from railcast.files.settings import DateOrder

ORDERS: tuple[DateOrder, ...] = ("day first", "month first")

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DATES = (
    r"(?<year>\d{4})[-./年] ?(?<month>\d\d?)[-./月] ?(?<day>\d\d?)[日.]?",
    r"(?<year>(?:19|20)\d\d)(?<month>\d\d)(?<day>\d\d)",
    r"(?<day>\d\d?)[-./ ]*(?<month>[a-z]{3})[a-z]*[-./, ]*(?<year>\d{4}|\d\d)",
    r"(?<month>[a-z]{3})[a-z]*[-./ ]*(?<day>\d\d?)[-./, ]+(?<year>\d{4})",
)
# With dashes, a two-digit year might as well come first.
_YEAR_LAST = (
    r"(?<{}>\d\d?)[-./] ?(?<{}>\d\d?)[-./] ?(?<year>\d\d\d\d)",
    r"(?<{}>\d\d?)[./](?<{}>\d\d?)[./](?<year>\d\d)",
)
_CLOCK = (
    r"(?:[t, ]+(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))? ?(?<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?<ahead>[-+]\d\d):?(?<ahead_minutes>\d\d)?)?)?"
)
# Numbers from 1954 to 2100 or so: their range, the number that is 1970, and microseconds in one.
_SERIALS = (
    (20_000, 73_000, 25_569, 86_400e6),  # a spreadsheet's days
    (3e8, 4e9, 0, 1e6),
    (3e11, 4e12, 0, 1e3),
)
_TIME = pl.Datetime("us")


def read_times(cells: pl.Series, order: DateOrder) -> pl.Series:
    """Times, in UTC where a zone is given; null for a cell that is not one."""
    if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
        cells = cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if cells.dtype in (pl.Datetime, pl.Date):
        return cells.cast(_TIME)
    return each_distinct(cells.cast(pl.String), lambda distinct: _read_text(distinct, order))


def with_clock(dates: pl.Series, clocks: pl.Series) -> pl.Series:
    """One column of text from a date and a time of day. A time that has a date stands alone."""
    date, clock = pl.lit(dates).cast(pl.String), pl.lit(clocks).cast(pl.String)
    # A workbook holds a date with a midnight, and a time of day with a day in 1899.
    clock = clock.str.replace(r"^1899-12-3\d ", "")
    day = date.str.replace(r" 00:00:00[.0]*$", "")
    joined = pl.when(clock.str.contains(r"^\d\d?:")).then(day + " " + clock)
    return pl.select(pl.coalesce(joined, clock, date)).to_series()


def needs_order(cells: pl.Series) -> bool:
    """Whether any date starts with a number that is a day or a month."""
    return cells.dtype == pl.String and cells.unique().str.contains(r"^\d\d?\D+\d\d?\D").any()


def find_order(chunks: Iterable[pl.Series]) -> tuple[DateOrder | None, str | None]:
    """The order that the dates show, and else a date that could be read in either."""
    doubtful = None
    for cells in chunks:
        cells = cells.unique(maintain_order=True)
        day, month = (read_times(cells, order) for order in ORDERS)
        telling = (day.is_null() != month.is_null()).arg_true()
        if len(telling):
            return ORDERS[day[telling[0]] is None], None
        doubtful = doubtful or next(iter(cells.filter(day != month)), None)
    return None, doubtful


def _read_text(cells: pl.Series, order: DateOrder) -> pl.Series:
    parts = ("day", "month") if order == "day first" else ("month", "day")
    text = cells.str.normalize("NFKC").str.to_lowercase()
    times = _read_serials(text.str.replace(",", ".").cast(pl.Float64, strict=False))
    for date in (*_DATES, *(pattern.format(*parts) for pattern in _YEAR_LAST)):
        if times.null_count() > cells.null_count():
            fields = text.str.extract_groups(f"^{date}{_CLOCK}$").struct.unnest()
            times = times.fill_null(fields.select(_assembled()).to_series())
    return times


def _read_serials(numbers: pl.Series) -> pl.Series:
    number = pl.lit(numbers)
    micros = pl.coalesce(
        pl.when(number.is_between(low, high)).then((number - epoch) * size)
        for low, high, epoch, size in _SERIALS
    )
    return pl.select(((micros / 1e3).round() * 1e3).cast(pl.Int64).cast(_TIME)).to_series()


def _assembled() -> pl.Expr:
    """The time that a pattern's groups spell."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)

    year = pl.col("year").str.replace(r"^\d\d$", "20$0")
    month = pl.col("month").replace({name: str(n) for n, name in enumerate(_MONTHS, 1)})
    date = pl.concat_str(year, month, "day", separator="-").str.to_date("%Y-%m-%d", strict=False)
    half_day = number("hour") % 12 + 12 * (pl.col("half") == "pm")
    minutes = 60 * pl.coalesce(half_day, number("hour")) + number("minute")
    zone = 60 * number("ahead").abs() + number("ahead_minutes")
    zone = pl.when(pl.col("ahead").str.starts_with("-")).then(-zone).otherwise(zone)
    micros = ((60 * (minutes - zone) + number("second")) * 1e6).round().cast(pl.Int64)
    valid = (number("hour") <= 24) & (number("minute") < 60) & (number("second") < 61)
    return pl.when(valid).then(date.cast(_TIME) + pl.duration(microseconds=micros))
