import numpy as np
import pytest

from fmc.optimize.solvers.basin_hopping import BasinHopping
from fmc.optimize.solvers.swarm_solver import SwarmConfig
from tests.optimize.helpers import create_context, run_solver, shifted_rastrigin


def test_hops_through_local_minima_to_the_global_one():
    context = create_context([(-5, 5)] * 2)
    solver = BasinHopping(context, SwarmConfig())
    run_solver(solver.step(), context, shifted_rastrigin)
    first_merit = context.best.merit
    for _ in range(20):
        run_solver(solver.step(), context, shifted_rastrigin)
    assert first_merit > -5.9 and context.best.merit == pytest.approx(-6, abs=1e-9)
    z = context.space.decode(np.array([minimum.point for minimum in context.minima])) - 1.3
    assert len(z) > 3 and np.abs(2 * z + 15 * np.sin(5 * z)).max() < 0.2
