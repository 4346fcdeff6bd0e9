import numpy as np

from fmc.viz.dashboard.cell_map import compute_cell_map


def test_visits_are_summed_over_the_leading_coordinates():
    cells = np.array([[0.0, 2, 5], [1, 2, 5], [0, 4, 5]])
    [(pixels, bounds)] = compute_cell_map(cells, np.array([40, 60, 10]))
    assert bounds == (1, 4, 6, 7)
    np.testing.assert_array_equal(pixels[1], [np.nan, 2, np.nan, 1, np.nan])
    assert np.isnan(pixels[[0, 2]]).all()


def test_one_coordinate_with_a_wide_range_has_bounded_resolution():
    [(pixels, _)] = compute_cell_map(np.array([[0.0], [1e9]]), np.ones(2))
    assert pixels.shape == (256, 3)
