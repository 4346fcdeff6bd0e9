"""Selection of the variable columns and the value column of a warm start, by their names."""

import re
import warnings

from fmc.storage.csv_cells import normalize_name
from fmc.storage.csv_reader import Table
from fmc.utils.validation import InputError

_EXPLICIT_VALUE_NAMES = ("fun", "value", "f")  # in order of precedence
_OBJECTIVE_NAMES = ("loss", "objective", "fitness")
# These usually name the value, but can also name a variable.
_METRIC_NAMES = (*_OBJECTIVE_NAMES, "cost", "score", "error", "reward", "accuracy", "mse", "rmse")
_METADATA_NAMES = (
    *("seconds", "time", "duration", "elapsed", "runtime", "timestamp", "date"),
    *("step", "iteration", "trial", "run", "index", "id", "seed"),
)
KNOWN_NAMES = ("x0", "x1", *_EXPLICIT_VALUE_NAMES, *_METRIC_NAMES)
_VARIABLE_NAME = re.compile(r"x[_ \[]?(\d{1,9})\]?(\s*[(\[].*)?", re.IGNORECASE)


def select_columns(table: Table, variable_count: int) -> tuple[list[int], int]:
    """Return the indices of the variable columns, in the order of `x`, and of the value column.

    Raises:
        InputError: If a column is missing, or the names do not determine the value column.
    """
    names = [normalize_name(name) for name in table.names] or [""] * table.width
    numbered_columns = _find_numbered_columns(table)
    other_columns = [
        column
        for column in sorted(set(range(table.width)) - set(numbered_columns))
        if names[column] in (*_EXPLICIT_VALUE_NAMES, *_METRIC_NAMES)
        or not table.is_text_column(column)
    ]
    found_count = len(numbered_columns) or len(other_columns) - 1
    if found_count != variable_count or not other_columns:
        raise InputError(
            f"{table.path} needs a column for each of the {variable_count} variables (x0, x1...) "
            "and one for the value (fun), but has "
            f"{', '.join(table.names) or f'{table.width} columns'}."
        )
    names_by_column = {column: names[column] for column in other_columns}
    value_columns = _find_explicit_columns(names_by_column)
    if not value_columns and numbered_columns:
        value_columns = _find_metric_columns(names_by_column)
    elif not value_columns:
        value_columns = _find_value_among_variables(table, names_by_column)
    if len(value_columns) != 1:
        candidates = ", ".join(table.names[column] for column in value_columns)
        raise InputError(
            f"Which column of {table.path} is the value: {candidates}? Name only that column fun."
        )
    [value_column] = value_columns
    other_columns.remove(value_column)
    return numbered_columns or other_columns, value_column


def _find_numbered_columns(table: Table) -> list[int]:
    """Return the columns named x0, x1, ... or x1, x2, ..., in the order of their numbers."""
    matches = map(_VARIABLE_NAME.fullmatch, table.names)
    pairs = sorted((int(match[1]), column) for column, match in enumerate(matches) if match)
    numbers = [number for number, _ in pairs]
    if numbers not in (list(range(len(pairs))), list(range(1, len(pairs) + 1))):
        raise InputError(
            f"The variable columns of {table.path} must be numbered x0, x1... without gaps or "
            f"duplicates, not {', '.join(table.names[column] for _, column in pairs)}."
        )
    return [column for _, column in pairs]


def _find_explicit_columns(names_by_column: dict[int, str]) -> list[int]:
    for value_name in _EXPLICIT_VALUE_NAMES:
        if columns := [column for column, name in names_by_column.items() if name == value_name]:
            return columns
    return []


def _find_metric_columns(names_by_column: dict[int, str]) -> list[int]:
    """Return the only metric if all other columns are metadata, and otherwise every column."""
    columns = [column for column, name in names_by_column.items() if name not in _METADATA_NAMES]
    is_only_metric = len(columns) == 1 and names_by_column[columns[0]] in _METRIC_NAMES
    return columns if is_only_metric else list(names_by_column)


def _find_value_among_variables(table: Table, names_by_column: dict[int, str]) -> list[int]:
    """Return the candidates for the value column if the variables are not named x0, x1, ...."""
    last_column = max(names_by_column)
    metric_columns = [column for column, name in names_by_column.items() if name in _METRIC_NAMES]
    if len(metric_columns) == 1 and names_by_column[metric_columns[0]] in _OBJECTIVE_NAMES:
        return metric_columns
    if table.names and not metric_columns:
        warnings.warn(
            f"The last column of {table.path}, {table.names[last_column]}, is read as the value, "
            "because no column is named fun.",
            stacklevel=2,
        )
    return sorted({*metric_columns, last_column})
