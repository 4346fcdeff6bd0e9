"""Reading of numeric tables from CSV files, including those that spreadsheets export."""

import csv
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fmc.storage.csv_cells import MISSING_VALUES, are_notes, is_numeric, parse_float
from fmc.storage.csv_header import Row, get_modal_width, split_header
from fmc.utils.types import PathLike
from fmc.utils.validation import InputError

MAX_BYTES = 100 * 2**20
MAX_ROWS = 2_000_000
MAX_CELLS = 12_000_000
_DELIMITERS = "\t;|,"  # the first wins a tie, because commas may be decimal separators
_DELIMITER_SAMPLE_LINES = 200
_GROUPED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass
class Table:
    """The unparsed cells of a CSV file.

    Attributes:
        path: The file, for error messages.
        names: The name of each column, or an empty list if there is no header.
        width: The number of columns.
        rows: The data rows.
    """

    path: PathLike
    names: list[str]
    width: int
    rows: list[Row]

    def is_text_column(self, column: int) -> bool:
        """Return whether `column` is blank or contains free text, which may include digits."""
        name = self.names[column] if self.names else ""
        return are_notes(name, [cells[column] for _, cells in self.rows])

    def parse_numbers(
        self, columns: Sequence[int], allow_missing: bool = False
    ) -> NDArray[np.float64]:
        """Convert columns to numbers.

        Args:
            columns: The indices of the columns.
            allow_missing: Whether to accept NaN and infinity, and to read missing values as NaN.

        Returns:
            A `(rows, columns)` array.

        Raises:
            InputError: If a cell is invalid. The message names its line and column.
        """
        numbers = np.empty((len(self.rows), len(columns)))
        with suppress(ValueError):  # the fast path, for tables in which every cell is a plain float
            for index, column in enumerate(columns):
                numbers[:, index] = [float(cells[column]) for _, cells in self.rows]
            if allow_missing or np.isfinite(numbers).all():
                return numbers
        for index, row in enumerate(self.rows):
            numbers[index] = [self._parse_cell(row, column, allow_missing) for column in columns]
        return numbers

    def _parse_cell(self, row: Row, column: int, allow_missing: bool) -> float:
        line_number, cells = row
        cell = cells[column]
        if allow_missing and cell.lower() in MISSING_VALUES:
            return np.nan
        number = parse_float(cell)
        if number is None or not (allow_missing or np.isfinite(number)):
            raise InputError(
                f"{self.path}, line {line_number}, column {column + 1}: {cell!r} is not a finite "
                "number. Write numbers like -1234.5."
            )
        return number


def read_table(path: PathLike, known_names: Collection[str] = ()) -> Table:
    """Read a CSV file with `read_csv_text`, and split it with `parse_table`."""
    return parse_table(path, read_csv_text(path), known_names)


def read_csv_text(path: PathLike) -> str:
    """Return the text of a UTF-8 file, or raise `InputError` if it is unreadable or too large."""
    try:
        expanded_path = Path(path).expanduser()
        if expanded_path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of 100 MiB for a CSV file.")
        return expanded_path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError as error:
        raise InputError(f"{path} is not a CSV file in UTF-8 ({error}).") from None


def parse_table(path: PathLike, text: str, known_names: Collection[str] = ()) -> Table:
    """Split CSV text, skipping titles, comments, units, empty rows and repeated headers.

    Args:
        path: The file, for error messages.
        text: Rows whose delimiter is a comma, a semicolon, a tab or a vertical bar.
        known_names: Lowercase column names that identify the header among several text rows.

    Returns:
        The table, without its unnamed columns. Decimal commas have been converted to points.

    Raises:
        InputError: If the text is empty or too large, its header is ambiguous, or its rows differ
            in length.
    """
    rows, delimiter = _split_rows(path, text)
    header, rows = split_header(path, [row for row in rows if any(row[1])], known_names)
    rows = _pad_omitted_notes(header, rows)
    width = get_modal_width(rows) if rows else len(header)
    for line_number, cells in rows:
        if len(cells) < width or any(cells[width:]):
            raise InputError(f"{path}, line {line_number} has {len(cells)} columns, not {width}.")
    names = _align_header(path, header, rows, width)
    if names:
        # An unnamed column is padding, or the row index that pandas and R write.
        columns = [column for column in range(width) if names[column]]
    else:
        columns = [column for column in range(width) if any(cells[column] for _, cells in rows)]
    if len(columns) < width:
        rows = [(number, [cells[column] for column in columns]) for number, cells in rows]
    if delimiter != "," and _has_decimal_commas(rows):
        rows = [(number, [cell.replace(",", ".") for cell in cells]) for number, cells in rows]
    return Table(path, [name for name in names if name], len(columns), rows)


def _split_rows(path: PathLike, text: str) -> tuple[list[Row], str]:
    """Return every row with its cells stripped of whitespace, and the detected delimiter."""
    lines = text.split("\n", MAX_ROWS)
    sample = lines[:_DELIMITER_SAMPLE_LINES]
    delimiter = max(_DELIMITERS, key=lambda symbol: sum(symbol in line for line in sample))
    if len(lines) > MAX_ROWS or text.count(delimiter) > MAX_CELLS:
        raise InputError(f"{path} is past the limit of 2 million rows or 12 million cells.")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        return [(reader.line_num, list(map(str.strip, cells))) for cells in reader], delimiter
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num} is not valid CSV ({error}).") from None


def _pad_omitted_notes(header: list[str], rows: list[Row]) -> list[Row]:
    """Append blank cells to the rows that omit only trailing columns of notes."""
    min_width = min((len(cells) for _, cells in rows), default=len(header))
    if min_width >= len(header) or len(rows) * len(header) > MAX_CELLS:
        return rows
    padded_rows = [(number, cells + [""] * (len(header) - len(cells))) for number, cells in rows]
    for column in range(min_width, len(header)):
        if not are_notes(header[column], [cells[column] for _, cells in padded_rows]):
            return rows
    return padded_rows


def _align_header(path: PathLike, header: list[str], rows: list[Row], width: int) -> list[str]:
    """Return `width` names, or none if there is no header. An unnamed column has an empty name."""
    if not header or len(header) >= width:
        return header[:width]
    unnamed_columns = range(len(header), width)
    if all(are_notes("", [cells[column] for _, cells in rows]) for column in unnamed_columns):
        return header + [""] * len(unnamed_columns)
    first_cells = [cells[0] for _, cells in rows]
    row_numbers = [str(number) for number in range(len(rows) + 1)]
    if len(unnamed_columns) == 1 and first_cells in (row_numbers[:-1], row_numbers[1:]):
        return ["", *header]  # R's write.table omits the name of the row index
    raise InputError(
        f"{path} has {width} columns, but its header has {len(header)} names: "
        f"{', '.join(header):.100}. Name every column, or start that line with #."
    )


def _has_decimal_commas(rows: list[Row]) -> bool:
    """Return whether no number has a point, and some comma cannot be a thousands separator."""
    numbers = [cell for _, cells in rows for cell in cells if is_numeric(cell)]
    if any("." in cell for cell in numbers):
        return False
    return any("," in cell and not _GROUPED_THOUSANDS.fullmatch(cell) for cell in numbers)
