import signal
from itertools import accumulate, product

import numpy as np
import pytest
from scipy import optimize, special

import fmc
from fmc import InputError

CHAIN_LENGTH = 6


def move_along_chain(state, action):
    return [0, max(state - 1, 0), min(state + 1, CHAIN_LENGTH - 1)][action]


def compute_optimal_entropy(horizon):
    """Maximize the entropy over the mixtures of all possible episodes, with a convex solver."""
    paths = [
        list(accumulate(actions, move_along_chain, initial=0))[1:]
        for actions in product(range(3), repeat=horizon)
    ]
    counts = np.unique([np.bincount(path, minlength=CHAIN_LENGTH) for path in paths], axis=0)
    distributions = counts / horizon
    result = optimize.minimize(
        lambda weights: -special.entr(weights @ distributions + 1e-12).sum(),
        np.full(len(distributions), 1 / len(distributions)),
        jac=lambda weights: distributions @ (np.log(weights @ distributions + 1e-12) + 1),
        bounds=[(0, 1)] * len(distributions),
        constraints=optimize.LinearConstraint(np.ones(len(distributions)), 1, 1),
        method="SLSQP",
    )
    return -result.fun


def test_entropy_is_near_the_convex_optimum():
    chain = fmc.Simulator(lambda state, action: (move_along_chain(state, action), 0.0, False), 0, 3)
    mixture = fmc.explore(chain, horizon=5, budget=6000, epochs=12, bounds=(0, 5), rng=0)
    optimum = compute_optimal_entropy(5)
    assert optimum - 0.05 < mixture.entropy <= optimum + 1e-6 < np.log(CHAIN_LENGTH)


def test_budget_limits_every_step_except_the_baselines(corridor):
    mixture = fmc.explore(corridor, horizon=30, budget=1500, epochs=4, onward=True, rng=0)
    baseline_steps = sum(map(len, mixture.binned["random"] + mixture.binned["held"]))
    assert corridor.calls - baseline_steps == mixture.simulated <= 1500


def test_true_callback_result_stops_after_that_epoch(plane):
    mixture = fmc.explore(plane, horizon=5, budget=600, epochs=5, rng=0, callback=lambda _: True)
    assert [episode.algorithm for episode in mixture.episodes] == [None, "swarm"]
    assert not mixture.interrupted


def test_interrupt_returns_the_completed_members(plane):
    def raise_sigint(_):
        signal.raise_signal(signal.SIGINT)

    mixture = fmc.explore(plane, horizon=5, budget=600, epochs=5, rng=0, callback=raise_sigint)
    assert mixture.interrupted
    assert len(mixture.episodes) == len(mixture.weights) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": [2]}, "indices from 0 to 1"),
        ({"features": lambda observations: [1]}, "as many rows"),
        ({"bins": (3, 3, 3)}, "2 features, but 3"),
        ({"bins": 0}, "bins must be"),
        ({"bounds": [(1, 0), (0, 1)]}, "low, high"),
        ({"bounds": [(0, 1)] * 3}, "each of the 2 features"),
        ({"weighting": "best"}, "corrective, uniform, geometric"),
        ({"budget": 100}, "need a budget of at least 19,600, not 100"),
    ],
)
def test_error_names_the_invalid_argument(options, message):
    with pytest.raises(InputError, match=message):
        fmc.explore("MountainCar-v0", **options)
