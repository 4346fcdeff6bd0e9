from dataclasses import replace

import numpy as np

from fmc.viz.charts import Chart, Mark
from fmc.viz.dashboard.live_chart import LiveChart


def test_update_writes_the_columns_that_each_glyph_reads():
    pixels = np.full((2, 3, 3), [1, 2, 3], np.uint8)
    bounds = (0, 0, 3, 2)
    data_by_kind = {
        "rgb": (pixels, bounds),
        "image": (pixels[..., 0], bounds),
        "curve": ([0], [1]),
        "points": ([0], [1]),
        "segments": ([0], [1], [2], [3]),
        "bars": ([0], [1], [2], [3]),
    }
    chart = Chart("Old", "x", "y", [Mark(kind, {}) for kind in data_by_kind])
    data = list(data_by_kind.values())
    live_chart = LiveChart(chart, data, height=200)
    sources = [renderer.data_source for renderer in live_chart.figure.renderers]
    rendered_columns = [set(source.data) for source in sources]

    live_chart.update(replace(chart, title="New", x_label="z"), data)
    assert [set(source.data) for source in sources] == rendered_columns
    assert sources[0].data["image"][0][0, 0].tobytes() == bytes([1, 2, 3, 255])
    assert live_chart.figure.title.text == "New"
    assert live_chart.figure.xaxis.axis_label == "z"

    image = sources[0].data["image"][0]
    live_chart.update(chart, [*data[:-1], ([4], [5], [6], [7])])
    assert sources[0].data["image"][0] is image
    assert sources[-1].data["top"].tolist() == [7]
