import numpy as np
import pytest

from fmc import InputError
from fmc.envs import problems


@pytest.mark.parametrize("name", problems.NAMES)
def test_batch_matches_single_points(name):
    problem = problems.create_problem(name.lower().replace("-", "_"), 6)
    xs = np.random.default_rng(0).uniform(*np.transpose(problem.bounds), size=(4, 6))
    np.testing.assert_allclose(problem.fun(xs), [problem.fun(x) for x in xs])
    assert problem.name == name


@pytest.mark.parametrize(
    ("name", "dim", "message"),
    [("rastrign", 2, "Did you mean Rastrigin"), ("LennardJones", 7, "3 per atom")],
)
def test_invalid_problem_is_explained(name, dim, message):
    with pytest.raises(InputError, match=message):
        problems.create_problem(name, dim)
