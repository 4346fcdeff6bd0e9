import pytest

from fmc.optimize.solvers.line_search import search_line


@pytest.mark.parametrize("batch_size", [2, 4, 16])
@pytest.mark.parametrize("optimum", [1e-3, 1.4, 300])
def test_achieves_nearly_all_of_the_possible_decrease(optimum, batch_size):
    search = search_line(1.0, -2 / optimum, batch_size, noise=1e-16)
    best_merit = 1.0
    lengths = next(search)
    while len(lengths):
        assert len(lengths) == batch_size
        merits = (lengths / optimum - 1) ** 2
        best_merit = min(best_merit, merits.min())
        lengths = search.send(merits)
    assert best_merit < 0.15
