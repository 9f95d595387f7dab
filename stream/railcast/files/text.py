"""Tables in text: CSV and its relatives, plain, gzipped or still being written."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator, Mapping
from itertools import chain, islice, repeat
from pathlib import Path
from statistics import mode

import polars as pl

from railcast.files.follow import Follow
from railcast.files.headers import SEARCH_ROWS, Vocabulary, trimmed
from railcast.files.notes import Notes
from railcast.files.settings import FileSettings
from railcast.files.table import ROW, Table

CHUNK_BYTES = 2**23
LONGEST_ROW = 2**20
SEPARATORS = "\t;|, "  # of two that fit equally, the first wins: a comma may be a decimal mark

GZIP = b"\x1f\x8b"


class TextTable(Table):
    row_word = "line"

    def __init__(
        self, path: Path, settings: FileSettings, vocabulary: Vocabulary, follow: Follow | None
    ) -> None:
        super().__init__(path)
        self._settings, self._follow = settings, follow
        self._separator = ","
        lines = chain.from_iterable(io.StringIO(text) for _, text in self._texts())
        first_lines = list(islice(lines, SEARCH_ROWS))
        grids = {mark: [_cells(line, mark) for line in first_lines] for mark in SEPARATORS}
        found = {mark: vocabulary.find_header(rows) for mark, rows in grids.items()}
        self._separator = max(SEPARATORS, key=lambda mark: found[mark][0])
        score, index = found[self._separator]
        if not score:
            raise self.error(
                f"no header that names the columns in the first {SEARCH_ROWS} lines"
                if "".join(first_lines).strip()
                else "the file is empty"
            )
        rows = grids[self._separator]
        self._skip = self._take_header(rows, index)
        widths = [len(row) for row in rows[self._skip :] if trimmed(row)]
        self._header_width = len(rows[index])  # columns at the end may have no name
        self._width = max(mode(widths or [0]), len(self.headers))  # with any trailing separator
        self.usual_decimal = None if self._separator == ";" else "."

    def chunks(
        self, columns: Mapping[int, bool], notes: Notes, decimal: str | None = None
    ) -> Iterator[pl.DataFrame]:
        for line, text in self._texts():
            if line <= self._skip:
                text = "".join(text.split("\n", self._skip - line + 1)[self._skip - line + 1 :])
                line = self._skip + 1
            if self._follow and text and not text.endswith("\n"):
                notes.add(f"the last line, {line}, may be half written and was dropped")
                return
            text = _single_spaced(text) if self._separator == " " else text
            chunk = self._read_regular(text, line, columns, decimal)
            if chunk is None:
                chunk = self._read_row_by_row(text, line, notes).select(ROW, *map(str, columns))
            yield self._without_filler(chunk)

    def _read_regular(
        self, text: str, line: int, columns: Mapping[int, bool], decimal: str | None
    ) -> pl.DataFrame | None:
        """The fast way, for a chunk in which every line is one row of the right width."""
        data, mark = text.encode(), self._separator.encode()
        # Polars pads a short row in silence, so the separators are counted here.
        skeleton = data.translate(None, bytes(set(range(256)) - {*mark, *b"\n"}))
        height = len(skeleton) // self._width
        if not height or skeleton != (mark * (self._width - 1) + b"\n") * height:
            return None
        spare = [str(index) for index in range(self._header_width, self._width)]
        as_text = dict.fromkeys(map(str, range(self._width)), pl.String())
        as_numbers = {str(index): pl.Float64() for index, numeric in columns.items() if numeric}
        points_are_plain = decimal == "." or "." not in text
        for schema in (as_text | as_numbers, as_text) if points_are_plain else (as_text,):
            try:
                chunk = pl.read_csv(
                    data,
                    has_header=False,
                    schema=schema,
                    columns=sorted([*columns, *map(int, spare)]),
                    separator=self._separator,
                    quote_char='"' if '"' in text else None,
                    decimal_comma=decimal == "," != self._separator,
                )
            except pl.exceptions.PolarsError:
                continue
            if len(chunk) == height and not any((chunk[name] != "").any() for name in spare):
                return chunk.drop(spare).with_row_index(ROW, line)
        return None

    def _read_row_by_row(self, text: str, first: int, notes: Notes) -> pl.DataFrame:
        named = len(self.headers)
        rows = []
        for line, cells in self._records(text, first):
            filled = len(trimmed(cells))
            complete = filled == named or len(cells) >= self._width
            if filled and complete and filled <= self._header_width:
                rows.append((line, *cells[:named]))
            elif len(cells) == 1 and filled and not re.match(r"\s*[-\d]", cells[0]):
                notes.count("lines of text skipped", 1, self.place(line))
            elif 0 < filled < named and not text.endswith("\n"):
                notes.add(f"the last line, {line}, is cut short and was dropped")
            elif filled and self._settings.skip_bad_rows:
                notes.count("rows of the wrong width skipped", 1, self.place(line))
            elif filled:
                raise self.error(
                    f"{len(cells)} fields where {min(self._width, self._header_width)} belong, so"
                    " its values may be in the wrong columns; correct it, or set"
                    " skip_bad_rows = true under [files]",
                    line,
                )
        schema = {ROW: pl.UInt32()} | dict.fromkeys(map(str, range(named)), pl.String())
        return pl.DataFrame(rows, schema, orient="row")

    def _records(self, text: str, first: int) -> Iterator[tuple[int, list[str]]]:
        """The cells of each row, with the line that it starts on."""
        lines = io.StringIO(text)
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)
        line = first
        try:
            for cells in reader:
                yield line, cells
                line = first + reader.line_num
        except csv.Error as error:
            if text.endswith("\n"):
                raise self.error("a quotation mark is unclosed or out of place", line) from error
            yield line, [text, ""]  # the last line, cut short inside a quoted cell

    def _texts(self) -> Iterator[tuple[int, str]]:
        """Whole rows, and the number of their first line. An unended last line comes alone."""
        encoding = self._settings.encoding or "UTF-8"
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), True)
        line, rest = 1, ""
        for data in chain(self._bytes(), [b""]):
            try:
                text = (rest + decoder.decode(data, final=not data)).removeprefix("\ufeff")
            except UnicodeError as error:
                raise self.error(
                    f"the text is not {encoding}; name its encoding under [files], such as"
                    ' encoding = "cp1252" or "utf-16", or mapping = "china-export" for GBK'
                ) from error
            end = self._end_of_rows(text)
            if len(text) - end > LONGEST_ROW:
                raise self.error("not a table: the line does not end", line)
            yield line, text[:end]
            line, rest = line + text.count("\n", 0, end), text[end:]
        yield line, rest

    def _end_of_rows(self, text: str) -> int:
        """After the last line end that is not inside a quoted cell."""
        end = text.rfind("\n") + 1
        quote = text.rfind('"', 0, end)
        opens_cell = quote == 0 or (quote > 0 and text[quote - 1] in (self._separator, "\n"))
        if opens_cell and end - quote < 2**12 and text.count('"', 0, end) % 2:
            return text.rfind("\n", 0, quote) + 1
        return end

    def _bytes(self) -> Iterator[bytes]:
        # Small at first, for callers that want only the head.
        sizes = chain([CHUNK_BYTES // 128], repeat(CHUNK_BYTES))
        try:
            if self._follow:
                yield from self._follow.read(self.path, sizes)
                return
            with self.path.open("rb") as file:
                size = self.path.stat().st_size
                stream = gzip.GzipFile(fileobj=file) if file.peek().startswith(GZIP) else file
                while data := stream.read(next(sizes)):
                    self.fraction_read = min(file.tell() / size, 1.0)
                    yield data
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise self.error("the gzip file is damaged or incomplete") from error
        except OSError as error:
            raise self.error(str(error.strerror)) from error


def _cells(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit()]
    line = line.lstrip("#%").strip() if separator == " " else line  # a header may be a comment
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _single_spaced(text: str) -> str:
    """Columns that were lined up with spaces, with one space between them."""
    while "  " in text:
        text = text.replace("  ", " ")
    return text.replace("\n ", "\n").replace(" \n", "\n").strip(" ")
