import numpy as np
import pytest

from fmc.viz.charts import Chart, Mark, escape_math


@pytest.mark.parametrize("delimiter", ["$$", "\\(", "\\[", "<math"])
def test_escape_math_splits_delimiters_with_invisible_character(delimiter):
    text = f"a {delimiter} b"
    assert delimiter not in escape_math(text)
    assert escape_math(text).replace("\u200b", "") == text


def test_first_image_row_is_at_the_bottom():
    image = Mark("image", {}).create_element((np.array([[1, 2], [3, 4]]), (0, 0, 2, 2)))
    assert image[1.5, 0.5] == 2
    assert image[0.5, 1.5] == 3


def test_plot_options_override_chart_options_and_defaults():
    chart = Chart("Title", "x", "y", [Mark("curve", {})], {"width": 100, "height": 100})
    options = chart.plot([([0, 1], [0, 1])], height=50).opts.get(backend="bokeh").kwargs
    assert options["width"] == 100
    assert options["height"] == 50
    assert not options["show_legend"]
