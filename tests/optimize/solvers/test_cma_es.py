import numpy as np
import pytest
from cmaes import CMA

from fmc.optimize.solvers.cma_es import CmaEs, run_cma_es
from tests.optimize.helpers import OPTIMUM, coupled_quadratic, create_context, run_solver

DIM = 6
ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(DIM, DIM)))[0]


def rotated_ellipsoid(xs):
    return ((xs - 1) @ ROTATION) ** 2 @ np.logspace(0, 4, DIM)


def count_generations(seed, use_surrogate):
    space = create_context([(-5, 5)] * DIM).space
    cma_es = CmaEs(space, space.start, 0.1, use_surrogate)
    rng = np.random.default_rng(seed)
    for generation in range(1000):
        points = cma_es.ask(10, rng)
        values = rotated_ellipsoid(space.decode(points))
        cma_es.tell(points, values)
        if values.min() < 1e-8:
            return generation
    return np.inf


def count_reference_generations(seed):
    reference = CMA(np.zeros(DIM), 1.0, population_size=10, seed=seed)
    while True:
        xs = np.array([reference.ask() for _ in range(10)])
        values = rotated_ellipsoid(xs)
        reference.tell(list(zip(xs, values, strict=True)))
        if values.min() < 1e-8:
            return reference.generation


def skip_polish(solution):
    yield from ()
    return solution


def test_converges_as_fast_as_the_reference():
    generations = np.mean([count_generations(seed, use_surrogate=False) for seed in range(4)])
    expected = np.mean([count_reference_generations(seed) for seed in range(4)])
    assert generations == pytest.approx(expected, rel=0.15)


def test_surrogate_saves_generations():
    assert count_generations(0, use_surrogate=True) < 0.7 * count_generations(0, False)


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ([(-5, 5)] * 3, OPTIMUM),
        ([(-5, 5), (-5, 5), (2, 5)], [1.3, -2.1, 2]),
    ],
)
def test_run_terminates_at_the_minimum_and_records_it(bounds, expected):
    context = create_context(bounds)
    cma_es = CmaEs(context.space, context.space.start)
    best = run_solver(run_cma_es(context, cma_es, 10, skip_polish), context, coupled_quadratic)
    np.testing.assert_allclose(context.space.decode(best.point[None])[0], expected, atol=1e-5)
    assert [minimum.merit for minimum in context.minima] == [best.merit]


def test_integer_variables_mutate_after_convergence():
    space = create_context(integrality=[0, 0, 1]).space
    xs = space.decode(CmaEs(space, space.start, 1e-9).ask(200, np.random.default_rng(0)))
    assert set(xs[:, 2]) == {-1, 0, 1} and np.abs(xs[:, :2]).max() < 1e-6


def test_generation_draws_the_random_numbers_that_stored_files_require():
    context = create_context()
    cma_es = CmaEs(context.space, context.space.start)
    run_solver(cma_es.run_generation(10, context.rng), context, coupled_quadratic)
    expected = np.random.default_rng(0)
    expected.standard_normal((10, 3))
    expected.random((3, 10))
    assert context.rng.random() == expected.random()
