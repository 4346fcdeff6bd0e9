import numpy as np
import pytest

import fmc
from fmc.envs import problems


@pytest.mark.parametrize(
    ("name", "dim"),
    [("Sphere", 30), ("Rastrigin", 8), ("Rosenbrock", 8), ("EggHolder", 2), ("StyblinskiTang", 6)],
)
def test_solves_the_test_problems(name, dim):
    problem = problems.create_problem(name, dim)
    result = fmc.minimize(
        problem.fun, bounds=problem.bounds, max_evals=8000, target=problem.minimum + 1e-7, rng=0
    )
    assert result.fun == pytest.approx(problem.minimum, abs=1e-6)


def test_finds_the_seven_atom_cluster():
    problem = problems.create_problem("lennard_jones", 21)
    result = fmc.minimize(
        problem.fun,
        bounds=problem.bounds,
        vectorized=True,
        max_evals=40_000,
        target=-16.50538,
        rng=0,
    )
    assert result.fun == pytest.approx(-16.505384, abs=1e-5)


def test_diagonal_cma_es_solves_120_variables():
    result = fmc.minimize(
        lambda xs: np.sum((xs - 1) ** 2, axis=1),
        bounds=[(-5, 5)] * 120,
        without=["descent", "axes"],
        vectorized=True,
        max_evals=15_000,
        rng=0,
    )
    assert result.fun < 0.1 and result.algorithm == "cma_es"
