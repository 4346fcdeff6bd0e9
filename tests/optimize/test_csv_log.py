import numpy as np
import pytest

import fmc
from fmc import InputError
from fmc.envs.problems import rosenbrock
from fmc.optimize.csv_log import read_csv_log
from tests.optimize.file_limits import limit_file_size

OPTIONS = {"bounds": [(-5, 5)] * 2, "rng": 0}


def test_log_holds_every_evaluation_and_a_warm_start_appends_to_it(tmp_path):
    path = tmp_path / "log.csv"
    first = fmc.minimize(rosenbrock, max_evals=40, log=path, **OPTIONS)
    with pytest.raises(InputError, match="already exists"):
        fmc.minimize(rosenbrock, log=path, **OPTIONS)
    second = fmc.minimize(rosenbrock, max_evals=60, log=path, warm_start=path, **OPTIONS)
    points, values = read_csv_log(path, 2)
    np.testing.assert_array_equal([rosenbrock(x) for x in points], values)
    assert len(values) == 100 and second.fun == values.min() < first.fun


def test_maximize_keeps_the_sign_of_the_function(tmp_path):
    def inverted_rosenbrock(x):
        return 7 - rosenbrock(x)

    options = OPTIONS | {"maximize": True}
    result = fmc.minimize(inverted_rosenbrock, target=6.999, log=tmp_path / "log.csv", **options)
    points, values = read_csv_log(tmp_path / "log.csv", 2)
    assert 6.999 <= result.fun == values.max() == result.minima[0].fun and result.nfev < 2000
    resumed = fmc.minimize(inverted_rosenbrock, max_evals=1, warm_start=(points, values), **options)
    assert resumed.fun == result.fun


@pytest.mark.parametrize(
    "text",
    [
        "x0,x1,fun\n1.5,2,3\n4,-5,nan\n",
        "\ufeffFUN;X1;X0\r\n3;2;1,5\r\n;-5;4\r\n",
        "My runs\n\nrate\tdepth\tloss\n1.5\t2\t3\n\t\t\n4\t-5\tN/A\n",
        "x0,x1,loss,seconds\n1.5,2,3,9\n4,-5,nan,8\n",
        "Seconds,LOSS,X2,X1\n9,3,2,1.5\n8,nan,-5,4\n",
        "loss,rate,depth,note\n3,1.5,2,run 1\nnan,4,-5,\n",
        "x[1],x[0],f(x),memory\nm,m,J,MB\n2,1.5,3,9\n-5,4,nan,8\n",
        "x0,x1,fun\n1.5,2,3\n4,-5,nan",
        "x0,x1,fun\n1.5,2,3\n4.0,-5.0,nan",
        "1.5,2,3\n4,-5,nan",
        ",x0,x1,note,fun,\n0,1.5,2,ok,3,\n1,4,-5,crash,,\n",
    ],
)
def test_reads_common_dialects(tmp_path, text):
    (tmp_path / "log.csv").write_bytes(text.encode())
    points, values = read_csv_log(tmp_path / "log.csv", 2)
    np.testing.assert_array_equal(np.c_[points, values], [[1.5, 2, 3], [4, -5, np.nan]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x0;x1;fun\n1,234;2;3\n", "line 2, column 1: '1,234'"),
        ("x0,x1,fun\n1,2,3\n1,2,3\n4,5\n", "line 4 has 2 columns"),
        ("x0,fun\n1,2\n", "each of the 2 variables"),
        ("x0,x1,fun\n#DIV/0!,2,3\n1,2,3\n", "line 2, column 1"),
        ("x0,x1,loss,accuracy\n1,2,3,4\n", "is the value: loss, accuracy"),
        ("x0,x1,memory,seconds\n1,2,3,4\n", "is the value: memory, seconds"),
        ("cost,price,profit\n1,2,3\n", "is the value: cost, profit"),
        ("x0,x1,fun,Fun\n1,2,3,4\n", "is the value: fun, Fun"),
        ("x0,x1,X1,fun\n1,2,3,4\n", "without gaps or duplicates, not x0, x1, X1"),
        ("", "empty"),
    ],
)
def test_rejects_ambiguous_or_malformed_files(tmp_path, text, message):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_csv_log(tmp_path / "log.csv", 2)


def test_warning_names_a_value_column_that_is_chosen_by_position(tmp_path):
    (tmp_path / "log.csv").write_text("rate,depth,drag\n1,2,3\n")
    with pytest.warns(UserWarning, match="drag, is read as the value"):
        assert read_csv_log(tmp_path / "log.csv", 2)[1].tolist() == [3]


def test_unfinished_last_line_is_dropped_at_every_length(tmp_path):
    row = "-3.0,1e-07,1.018e+20"
    for length in range(1, len(row) + 1):
        (tmp_path / "log.csv").write_text(f"x0,x1,fun\n0.5,1.0,56.5\n{row[:length]}")
        with pytest.warns(UserWarning, match="dropped as unfinished"):
            assert read_csv_log(tmp_path / "log.csv", 2)[1].tolist() == [56.5]


@pytest.mark.filterwarnings("ignore:.*dropped as unfinished")
@pytest.mark.parametrize(
    ("rows", "expected_values"),
    [("0.5,1.0,56.5\n3.0,3.0,-10", [56.5]), ("0.5,1,56.5\n3,3,3604", [56.5, 3604])],
)
def test_appending_drops_only_an_unfinished_line(tmp_path, rows, expected_values):
    path = tmp_path / "log.csv"
    path.write_text(f"x0,x1,fun\n{rows}")
    result = fmc.minimize(rosenbrock, max_evals=3, log=path, warm_start=path, **OPTIONS)
    assert result.fun >= 0
    assert np.loadtxt(path, delimiter=",", skiprows=1)[:-3, 2].tolist() == expected_values


@pytest.mark.parametrize("byte_count", [0, 500])
def test_search_finishes_when_the_disk_is_full(byte_count, tmp_path):
    options = {"fun": lambda x: x @ x, "x0": [1, 2], "max_evals": 60, "rng": 0}
    expected = fmc.minimize(**options)
    with limit_file_size(byte_count), pytest.warns(UserWarning, match=r"log\.csv") as warnings:
        result = fmc.minimize(log=tmp_path / "log.csv", **options)
    assert (result.nfev, result.fun, result.success) == (60, expected.fun, True)
    assert len(warnings) == 1 and "log.csv" in result.log_error and "log_error" not in expected
