from typing import TYPE_CHECKING

import pytest
import scipy.optimize

import fmc

if TYPE_CHECKING:
    from numpy.typing import NDArray


@pytest.mark.parametrize("options", [{}, {"method": fmc.minimize}])
def test_annotation_may_be_imported_only_for_type_checking(options):
    def request_stop(xk: NDArray) -> bool:
        return xk.shape == (2,)

    minimize = scipy.optimize.minimize if options else fmc.minimize
    assert "callback" in minimize(lambda x: x @ x, [1, 2], callback=request_stop, **options).message


@pytest.mark.parametrize(
    "callback",
    [lambda params: params.nfev, lambda *, intermediate_result: intermediate_result.nfev],
)
def test_direct_call_passes_the_result_and_stops_on_a_true_value(callback):
    result = fmc.minimize(lambda x: x @ x, [1, 2], callback=callback)
    assert result.success and result.nit == 1
