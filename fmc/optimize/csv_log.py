"""Evaluations in a CSV file, with one column for each variable and one for the value."""

import csv
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TextIO

import numpy as np

from fmc.optimize.csv_columns import KNOWN_NAMES, select_columns
from fmc.storage.archive import check_writable
from fmc.storage.csv_cells import parse_float
from fmc.storage.csv_reader import parse_table, read_csv_text
from fmc.utils.types import Array, PathLike
from fmc.utils.validation import InputError

_FLOAT_PREFIX = re.compile(r"-?(\d+(\.\d*)?(e[-+]?\d*)?|i|in|inf|n|na|nan)?")


class CsvLogWriter:
    """A context manager that writes and flushes each evaluation as it arrives.

    An unfinished last line from an earlier run is removed before the first row is appended.
    The first failed write gives a warning, so that the search continues. No row is written after
    it, because that row could be appended to an incomplete line.

    Args:
        path: The file. It may exist only if it is `warm_start`, or if `is_resumed` is true.
        variable_count: The length of `x`.
        warm_start: The `warm_start` argument of `minimize`.
        is_resumed: Whether the file is the log of the checkpoint that is being resumed.

    Attributes:
        error_message: The description of the failed write, if there was one.

    Raises:
        InputError: If the file cannot be written, or must not be appended to.
    """

    def __init__(
        self, path: PathLike, variable_count: int, warm_start: object, is_resumed: bool
    ) -> None:
        header = _format_header(variable_count)
        self.error_message: str | None = None
        self._path = Path(path).expanduser()
        self._file: TextIO | None = None
        self._unfinished_line = ""
        if not self._path.exists():
            check_writable(self._path)
            self._prefix = f"{header}\n"
            return
        is_warm_start = isinstance(warm_start, str | Path) and self._path.samefile(
            Path(warm_start).expanduser()
        )
        if not (is_resumed or is_warm_start):
            raise InputError(
                f"{self._path} already exists. Log to a new file, or also warm-start from it."
            )
        text = self._path.read_text("utf-8-sig")
        if header.startswith(text):  # the earlier run ended while it wrote the header
            self._prefix = f"{header.removeprefix(text)}\n"
            return
        if text.partition("\n")[0] != header:
            raise InputError(
                f"Cannot append to {self._path}: its first line is not {header}. Log to a new file."
            )
        self._unfinished_line = _find_unfinished_line(text, variable_count)
        self._prefix = "" if self._unfinished_line or text.endswith("\n") else "\n"

    def __enter__(self) -> Self:
        with self._guard_write():
            if self._unfinished_line:
                os.truncate(self._path, self._path.stat().st_size - len(self._unfinished_line))
            self._file = self._path.open("a", encoding="utf-8", newline="")
            self._writer = csv.writer(self._file, lineterminator="\n")
            print(self._prefix, end="", file=self._file, flush=True)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._file:
            with self._guard_write():
                self._file.close()

    def write_rows(self, xs: Array, values: Any) -> None:
        """Write one evaluation or a batch, unless a write has failed."""
        if self._file and self.error_message is None:
            rows = np.column_stack([np.atleast_2d(xs), np.atleast_1d(values)]).tolist()
            with self._guard_write():
                self._writer.writerows(rows)
                self._file.flush()

    @contextmanager
    def _guard_write(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if self.error_message is None:
                self.error_message = f"The log {self._path} is incomplete: {error}"
                warnings.warn(self.error_message, stacklevel=1)


def read_csv_log(path: PathLike, variable_count: int) -> tuple[Array, Array]:
    """Return the `(n, variable_count)` points and the `(n,)` values. An empty value is NaN.

    `select_columns` chooses the columns. A last line that `CsvLogWriter` did not finish is dropped.

    Raises:
        InputError: If the file is unreadable, or its columns are missing or ambiguous.
    """
    text = read_csv_text(path)
    if unfinished_line := _find_unfinished_line(text, variable_count):
        warnings.warn(
            f"The last line of {path}, {unfinished_line!r:.200}, has no newline, so it is dropped "
            "as unfinished.",
            stacklevel=2,
        )
    table = parse_table(path, text.removesuffix(unfinished_line), KNOWN_NAMES)
    variable_columns, value_column = select_columns(table, variable_count)
    points = table.parse_numbers(variable_columns)
    return points, table.parse_numbers([value_column], allow_missing=True)[:, 0]


def _format_header(variable_count: int) -> str:
    return ",".join([*(f"x{i}" for i in range(variable_count)), "fun"])


def _find_unfinished_line(text: str, variable_count: int) -> str:
    """Return the last line of `text` if it is the start of a row of `CsvLogWriter`, or else "".

    That writer ends each row with a newline, and formats each number with `repr`. A last row
    without a newline is a user's if the header, that row or the row before has another format.
    """
    header = _format_header(variable_count)
    if not text.startswith(f"{header}\n"):
        return ""
    previous_line, last_line = text.rsplit("\n", 2)[-2:]
    *complete_cells, last_cell = last_line.split(",")
    if not (_are_float_reprs(complete_cells) and _FLOAT_PREFIX.fullmatch(last_cell)):
        return ""
    follows_own_line = previous_line == header or _are_float_reprs(previous_line.split(","))
    return last_line if follows_own_line or len(complete_cells) < variable_count else ""


def _are_float_reprs(cells: list[str]) -> bool:
    return all(cell != "None" and repr(parse_float(cell)) == cell for cell in cells)
