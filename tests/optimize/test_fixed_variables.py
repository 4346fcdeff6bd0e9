import numpy as np
import pytest
import scipy.optimize
from scipy.optimize import Bounds

import fmc


@pytest.mark.parametrize(
    "bounds", [[(0, 0), (1, 1)], [(2, 2)], Bounds(2, 2), Bounds([1, 2], [1, 2])]
)
def test_scipy_call_matches_l_bfgs_b(bounds):
    expected, result = (
        scipy.optimize.minimize(lambda x: x @ x, [5, 5], bounds=bounds, method=method)
        for method in ("L-BFGS-B", fmc.minimize)
    )
    np.testing.assert_array_equal(result.x, expected.x)
    assert (result.fun, result.nfev, result.success) == (expected.fun, 1, True)


def test_direct_call_evaluates_and_logs_the_point(tmp_path):
    path = tmp_path / "log.csv"
    result = fmc.minimize(lambda x: x @ x, bounds=[(2, 2)] * 3, maximize=True, log=path)
    assert result.fun == 12 and path.read_text().splitlines()[1:] == ["2.0,2.0,2.0,12.0"]


def test_infeasible_or_failed_point_is_no_success():
    result = fmc.minimize(sum, bounds=[(2, 2)], constraints={"type": "ineq", "fun": np.negative})
    assert not result.success and result.maxcv == 2
    assert not fmc.minimize(lambda x: np.nan, bounds=[(2, 2)]).success


def test_integer_variable_must_be_fixed_at_an_integer():
    assert fmc.minimize(sum, bounds=[(2, 2)], integrality=True).fun == 2
    with pytest.raises(fmc.InputError, match="integer, but there is none"):
        fmc.minimize(sum, bounds=[(2.5, 2.5)], integrality=True)
