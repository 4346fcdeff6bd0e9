"""Separation of the header of a CSV file from its titles, comments, units and data rows."""

from collections import Counter
from collections.abc import Collection

from fmc.storage.csv_cells import (
    MISSING_VALUES,
    SPREADSHEET_ERROR,
    is_numeric,
    is_unit,
    normalize_name,
)
from fmc.utils.types import PathLike
from fmc.utils.validation import InputError

type Row = tuple[int, list[str]]
"""A line number, and the cells of that line."""

_MIN_HEADER_NAMES = 2  # a line with one nonempty cell above several columns is a title
_SUMMARY_LABELS = ("total", "totals", "sum", "mean", "average")


def split_header(
    path: PathLike, rows: list[Row], known_names: Collection[str]
) -> tuple[list[str], list[Row]]:
    """Return the cells of the header, or an empty list if there is none, and the data rows.

    Args:
        path: The file, for error messages.
        rows: The nonempty rows.
        known_names: Normalized column names that identify the header among several text rows.

    Raises:
        InputError: If there are only comments, or if either of two rows could be the header.
    """
    comments = [row for row in rows if _is_comment(row[1])]
    rows = [row for row in rows if not _is_comment(row[1])]
    if not rows:
        raise InputError(f"{path} is empty.")
    data_indices = (index for index, (_, cells) in enumerate(rows) if _is_data_row(cells))
    first_data_index = next(data_indices, len(rows))
    preamble = rows[:first_data_index]
    data_rows = _drop_summary_rows(rows[first_data_index:])
    width = get_modal_width(data_rows or preamble)
    candidates = [row for row in preamble if _can_be_header(row[1], width)]
    if not candidates:
        return _find_commented_header(comments, width, known_names), data_rows
    header_line, header = _select_header(path, candidates, known_names)
    below_header = [row for row in preamble if row[0] > header_line]
    # A row with more text than numbers is data if it follows the header.
    data_rows = [row for row in below_header if _has_values(row[1])] + data_rows
    repeated_rows = [header, *(cells for _, cells in below_header if not _has_values(cells))]
    return header, [row for row in data_rows if row[1] not in repeated_rows]


def get_modal_width(rows: list[Row]) -> int:
    """Return the most common number of cells in `rows`."""
    [(width, _)] = Counter(len(cells) for _, cells in rows).most_common(1)
    return width


def _drop_summary_rows(rows: list[Row]) -> list[Row]:
    """Remove the last rows if a label such as `Total` replaces the number in their first column."""
    end = len(rows)
    while end > 0 and rows[end - 1][1][0].lower().removesuffix(":") in _SUMMARY_LABELS:
        end -= 1
    return rows[:end] if end > 0 and is_numeric(rows[end - 1][1][0]) else rows


def _select_header(path: PathLike, candidates: list[Row], known_names: Collection[str]) -> Row:
    """Return the row of names among `candidates`, which may include titles and rows of units."""
    candidates = [row for row in candidates if not _is_unit_row(row[1])] or candidates[:1]
    candidates = [row for row in candidates if not _has_values(row[1])] or candidates
    name_counts = [_count_known_names(cells, known_names) for _, cells in candidates]
    max_count = max(name_counts)
    candidates = [
        row for row, count in zip(candidates, name_counts, strict=True) if count == max_count
    ]
    last_line, last_cells = candidates[-1]
    for line_number, cells in candidates[-2:-1]:
        # A row is a title if a blank line follows it, or if it has fewer names.
        is_title = (
            line_number < last_line - 1
            or _count_nonempty(cells) < _count_nonempty(last_cells)
            or cells == last_cells
        )
        if not is_title:
            raise InputError(
                f"{path}: either line {line_number} ({', '.join(cells):.100}) or line {last_line} "
                f"({', '.join(last_cells):.100}) could be the header. Start the other with #."
            )
    return candidates[-1]


def _find_commented_header(
    comments: list[Row], width: int, known_names: Collection[str]
) -> list[str]:
    """Return the names in a comment such as `# time,x,reward`, which `numpy.savetxt` writes."""
    for _, cells in comments:
        names = [cells[0].lstrip("# "), *cells[1:]]
        if len(names) == width and _count_known_names(names, known_names):
            return names
    return []


def _can_be_header(cells: list[str], width: int) -> bool:
    """Return whether `cells` can name `width` columns. One name may be missing."""
    return len(cells) >= width - 1 and _count_nonempty(cells) >= min(_MIN_HEADER_NAMES, width)


def _count_known_names(cells: list[str], known_names: Collection[str]) -> int:
    return sum(1 for cell in cells if normalize_name(cell) in known_names)


def _count_nonempty(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell)


def _is_comment(cells: list[str]) -> bool:
    """Return whether a row is a Markdown fence, or starts with # and is not a spreadsheet error."""
    return cells[0].startswith(("#", "```")) and not SPREADSHEET_ERROR.fullmatch(cells[0])


def _is_unit_row(cells: list[str]) -> bool:
    """Return whether every nonempty cell is a unit. The unit 1 may fill at most half of the row."""
    return all(is_unit(cell) for cell in cells if cell) and 2 * cells.count("1") <= len(cells)


def _has_values(cells: list[str]) -> bool:
    return any(map(is_numeric, cells)) and not _is_unit_row(cells)


def _is_data_row(cells: list[str]) -> bool:
    """Return whether at least half of the cells that are not missing values are numbers."""
    present_cells = [cell for cell in cells if cell.lower() not in MISSING_VALUES]
    numeric_count = sum(1 for cell in present_cells if is_numeric(cell))
    if numeric_count == len(present_cells):
        return numeric_count > 0
    return 2 * numeric_count >= len(present_cells) and not _is_unit_row(cells)
