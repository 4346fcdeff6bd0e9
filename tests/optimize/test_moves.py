import numpy as np
import pytest
import scipy.optimize

import fmc
from fmc.optimize import moves
from fmc.optimize.landscape import make_transition
from fmc.walkers import Walkers
from tests.optimize.helpers import BOUNDS, coupled_quadratic


def propose_multiscale_step(walkers, rng):
    return walkers.states + rng.normal(size=walkers.states.shape) * 2.0 ** -rng.integers(20), 1


def create_walkers(count=10):
    return Walkers.at(make_transition(np.zeros((count, 6)), np.ones(count)))


@pytest.mark.parametrize(
    "move",
    [
        moves.Gaussian(),
        moves.Covariance(),
        moves.Difference(),
        moves.Coordinate(1, 1e-5),
        moves.Langevin(),
        propose_multiscale_step,
    ],
)
def test_each_move_converges_alone(move):
    result = fmc.minimize(
        coupled_quadratic,
        bounds=BOUNDS,
        moves=[move],
        jac=lambda x: scipy.optimize.approx_fprime(x, coupled_quadratic),
        max_evals=5000,
        target=1e-3,
        rng=0,
    )
    assert result.fun < 1e-3 and result.algorithm == "swarm"


@pytest.mark.parametrize(("success_count", "direction"), [(0, -1), (2, 0), (6, 1)])
def test_gaussian_follows_the_one_fifth_rule(success_count, direction):
    move = moves.Gaussian(0.1)
    points, _ = move(create_walkers(), np.random.default_rng(0))
    move.learn(points, np.where(np.arange(10) < success_count, 0.0, 2.0))
    assert np.sign(move.sigma - 0.1) == direction


def test_coordinate_changes_count_coordinates():
    points, _ = moves.Coordinate(2)(create_walkers(), np.random.default_rng(0))
    assert (np.count_nonzero(points, axis=1) == 2).all()


def test_mixture_prefers_the_successful_move():
    mixture = moves.Mixture(
        [lambda walkers, rng: (walkers.states + 2, 1), lambda walkers, rng: (walkers.states, 1)]
    )
    walkers = create_walkers()
    rng = np.random.default_rng(0)
    merits = []
    for _ in range(100):
        points, _ = mixture(walkers, rng)
        mixture.learn(points, points[:, 0])
        merits.append(points[0, 0])
    assert merits.count(0) > 80


@pytest.mark.parametrize(
    ("move_class", "name", "value"),
    [
        (moves.Gaussian, "sigma", 0),
        (moves.Gaussian, "adaptive", "no"),
        (moves.Langevin, "sigma", np.inf),
        (moves.Covariance, "sigma", "0.1"),
        (moves.Covariance, "modeled", None),
        (moves.Coordinate, "count", 1.5),
        (moves.Coordinate, "smallest", 2),
        (moves.Mixture, "moves", "Gaussian"),
    ],
)
def test_invalid_argument_is_named(move_class, name, value):
    with pytest.raises(fmc.InputError, match=f"{name} .*not {value!r}"):
        move_class(**{name: value})
