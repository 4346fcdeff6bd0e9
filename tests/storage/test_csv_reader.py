import numpy as np
import pytest

from fmc import InputError
from fmc.storage import csv_reader


@pytest.fixture
def read_text(tmp_path):
    def write_and_read(text, encoding="utf-8"):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(encoding))
        return csv_reader.read_table(path)

    return write_and_read


VARIANTS = {
    "plain": "x,y\n1.5,-2\n3,4\n",
    "bom-and-crlf": "\ufeffx,y\r\n1.5,-2\r\n3,4\r\n",
    "tabs": "x\ty\n1.5\t-2\n3\t4",
    "vertical-bars": "x | y\n1.5 | -2\n3 | 4\n",
    "decimal-commas": "x;y\n1,5;-2\n3;4\n",
    "quoted": '"x", "y"\n"1.5", "-2"\n3, 4\n',
    "title-and-comments": "Results\n\n# comment\nx,y\n1.5,-2\n,\n# comment\n3,4\n",
    "repeated-header": "x,y\n1.5,-2\nx,y\n3,4\n",
    "row-index": ",x,y\n0,1.5,-2\n1,3,4\n",
    "trailing-delimiter": "x,y\n1.5,-2,\n3,4,\n",
    "row-index-without-name": "x,y\n1,1.5,-2\n2,3,4\n",
    "units": "x,y\nm,m/s\n1.5,-2\nx,y\nm,m/s\n3,4\n",
    "title-and-bracketed-units": "Run 3, Monday\n\nx,y\n[furlong],\n1.5,-2\n3,4\n",
    "markdown-fence": "```csv\nx,y\n1.5,-2\n3,4\n```\n",
    "unicode-minus": "x,y\n1.5,−2\n3,4\n",
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_format_variant_gives_the_same_table(read_text, variant):
    table = read_text(VARIANTS[variant])
    assert table.names == ["x", "y"]
    assert table.parse_numbers(range(table.width)).tolist() == [[1.5, -2], [3, 4]]


def test_title_is_not_a_header_and_empty_columns_are_dropped(read_text):
    table = read_text("Results,,\n1,,2\n3,,4\n")
    assert table.names == []
    assert table.parse_numbers(range(table.width)).tolist() == [[1, 2], [3, 4]]


def test_only_columns_with_words_and_no_numbers_are_text(read_text):
    table = read_text("a,b,c,d,e,f,g,h\n1,2,3,good,nan,x1,12%,1\n4,5,6,,N/A,word,3%,typo\n")
    assert [column for column in range(table.width) if table.is_text_column(column)] == [3, 5]


def test_missing_values_require_allow_missing(read_text):
    table = read_text("x,y\n1,N/A\n2,\n3,inf\n")
    values = table.parse_numbers([1], allow_missing=True)
    np.testing.assert_array_equal(values[:, 0], [np.nan, np.nan, np.inf])
    with pytest.raises(InputError, match="line 2, column 2: 'N/A' is not a finite number"):
        table.parse_numbers([1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n# comment\n", "is empty"),
        ("x,y\n1,2\n3,4\n5\n", "line 4 has 1 columns, not 2"),
        ("x,y\n1,2\n3,4\n5,6,7\n", "line 4 has 3 columns, not 2"),
        ("x,y\n1,2\n#DIV/0!,4\n", "line 3, column 1: '#DIV/0!'"),
        ("x,y\nfurlong,knot\n1,2\n", r"line 1 \(x, y\) or line 2 \(furlong, knot\)"),
        ("x,y\n7,1,2\n", "3 columns, but its header has 2 names"),
        ("x,y\n1,nan\n", "line 2, column 2: 'nan'"),
        ("x;y\n1,234;2\n", "line 2, column 1: '1,234'"),  # a decimal or a thousands separator
        ("x;y\n1,5;2.5\n", "line 2, column 1: '1,5'"),
    ],
)
def test_error_names_the_invalid_line(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text).parse_numbers([0, 1])


def test_unreadable_file_is_refused(read_text, tmp_path):
    with pytest.raises(InputError, match="not a CSV file in UTF-8"):
        read_text("x,y\n1,2\n", "utf-16")
    with pytest.raises(InputError, match=r"Cannot read .*absent\.csv"):
        csv_reader.read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_CELLS"])
def test_file_beyond_a_limit_is_refused(read_text, monkeypatch, limit):
    monkeypatch.setattr(csv_reader, limit, 2)
    with pytest.raises(InputError, match="the limit of"):
        read_text(VARIANTS["plain"])
