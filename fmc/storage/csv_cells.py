"""Classification of the cells of a CSV file: numbers, missing values, units and notes."""

import re
from collections.abc import Sequence

MISSING_VALUES = ("", "na", "n/a", "#n/a", "null", "none", "-")
SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]?")
_NON_TEXT_VALUES = (*MISSING_VALUES, "true", "false")
_NOTE_COLUMN_NAME = re.compile(r"(note|comment|remark|annotation|description)s?")
_FORMATTED_NUMBER = re.compile(r"""[-+−–($€£'=" ]*\d[\d.,'\s]*(e[-+]?\d+)?[^\s\d]{0,5}\d?""")
_UNIT_SYMBOL = (
    r"[kcmµμun]?(m|s|g|n|j|w|v|a|l|hz|pa|rad)|[kmg]b|k|h|min|deg|°[cf]?|%|px|pts?|rpm|nm|ft|a\.u\."
    r"|(sec|second|minute|hour|meter|metre|radian|degree|point|pixel|unit)s?|1|-+|–|—|none|n/a"
)
_UNIT_FACTOR = rf"({_UNIT_SYMBOL})(\^?-?[23²³]|\^?-1)?"
_UNIT = re.compile(rf"\[.*\]|\(.*\)|(in )?{_UNIT_FACTOR}(([/*·]| per | ){_UNIT_FACTOR}){{0,3}}")
_UNIT_SUFFIX = re.compile(r"(?<=.)(\([^()]*\)|\[[^\[\]]*\])$")


def parse_float(cell: str) -> float | None:
    """Return the number in `cell`, or None if it is not a number."""
    try:
        return float(cell.replace("−", "-"))
    except ValueError:
        return None


def is_numeric(cell: str) -> bool:
    """Return whether `cell` is a number with a decimal point or a decimal comma."""
    return parse_float(cell.replace(",", ".")) is not None


def is_unit(cell: str) -> bool:
    """Return whether `cell` is a common unit such as `m/s`, or any text in brackets."""
    return _UNIT.fullmatch(cell.lower()) is not None


def normalize_name(name: str) -> str:
    """Return a column name in lowercase and without its unit: `Time (s)` becomes `time`."""
    return _UNIT_SUFFIX.sub("", name).strip().lower()


def are_notes(name: str, cells: Sequence[str]) -> bool:
    """Return whether the column `name` with `cells` is blank or contains free text.

    A column of numbers with invalid cells, or of formatted numbers such as `12%`, is not free
    text: parsing it must report the invalid cell.
    """
    if _NOTE_COLUMN_NAME.fullmatch(normalize_name(name)):
        return True
    if not any(cells):
        return len(cells) > 0
    if any(map(is_numeric, cells)):
        return 2 * cells.count("") > len(cells) and any(map(_is_text, cells))
    formatted_count = sum(1 for cell in cells if _FORMATTED_NUMBER.fullmatch(cell.lower()))
    return 2 * formatted_count <= len(cells) and any(map(_is_text, cells))


def _is_text(cell: str) -> bool:
    is_value = cell.lower() in _NON_TEXT_VALUES or is_numeric(cell)
    return not (is_value or SPREADSHEET_ERROR.fullmatch(cell))
