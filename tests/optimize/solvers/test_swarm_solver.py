import numpy as np
import pytest

from fmc.optimize.moves import Gaussian
from fmc.optimize.solvers.swarm_solver import SwarmConfig, SwarmSolver
from tests.optimize.helpers import coupled_quadratic, create_context, run_solver


@pytest.mark.parametrize("use_cloning", [False, True])
def test_walkers_accept_only_improvements_and_clone_if_enabled(use_cloning):
    context = create_context()
    solver = SwarmSolver(context, [Gaussian()], 20, context.space.start, SwarmConfig(use_cloning))
    run_solver(solver.initialize_uniformly(), context, coupled_quadratic)
    for _ in range(5):
        previous_scores = solver.swarm.walkers.scores
        run_solver(solver.step(), context, coupled_quadratic)
        assert (solver.swarm.moved.scores >= previous_scores).all()
    walkers = solver.swarm.walkers
    np.testing.assert_allclose(
        -walkers.scores, coupled_quadratic(context.space.decode(walkers.states))
    )
    assert (len(np.unique(walkers.states, axis=0)) < 20) == use_cloning
    assert solver.best.merit == context.best.merit
