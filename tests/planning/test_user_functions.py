"""Step functions, policies and callbacks that users pass to `plan` and `Planner`."""

from typing import TYPE_CHECKING

import numpy as np
import pytest

import fmc
from tests.planning.simulators import make_combination_lock

if TYPE_CHECKING:
    from numpy.typing import NDArray


def slide_tiles(board, direction):
    """Move and merge the tiles of a one-row 2048 board. `direction` is 1 or -1."""
    merged = []
    for tile in filter(None, board[::direction]):
        if merged and merged[-1] == tile:
            merged[-1] *= 2
        else:
            merged.append(tile)
    return (*merged, *[0] * (len(board) - len(merged)))[::direction]


def list_legal_moves(board):
    return [direction for direction in (1, -1) if slide_tiles(board, direction) != board]


@pytest.mark.parametrize("stochastic", [None, False])
@pytest.mark.parametrize("algorithm", ["auto", "swarm", "rollout"])
def test_planner_simulates_only_legal_actions_in_a_random_game(algorithm, stochastic):
    rng = np.random.default_rng(0)

    def step(board, direction):
        assert direction in list_legal_moves(board)
        tiles = list(slide_tiles(board, direction))
        tiles[rng.choice(np.flatnonzero(np.equal(tiles, 0)))] = int(rng.choice([2, 4]))
        return tuple(tiles), 1.0, False

    board = (2, 0, 0, 2, 0)
    simulator = fmc.Simulator(step, board, list_legal_moves)
    planner = fmc.Planner(simulator, 80, algorithm=algorithm, stochastic=stochastic, rng=0)
    for _ in range(6):
        if list_legal_moves(board):
            assert list(planner.values(board)) == list_legal_moves(board)
            board, _, _ = step(board, planner.act(board))


def test_policy_may_be_annotated_with_a_type_checking_import():
    def select_actions(observations: NDArray) -> NDArray:
        return np.ones(len(observations), int)

    simulator = make_combination_lock()
    assert fmc.Planner(simulator, 40, policy=select_actions, rng=0).act(0) == 1
    assert len(fmc.plan(simulator, horizon=5, budget=50, policy=select_actions, rng=0).actions)


def test_injecting_a_transition_from_the_callback_is_refused_at_once():
    simulator = make_combination_lock()
    steps = []

    def inject_transition(progress):
        steps.append(progress.played)
        progress.swarm.inject(simulator.at(3), force=True)

    with pytest.raises(fmc.InputError, match="cannot take a Transition"):
        fmc.plan(simulator, horizon=20, budget=400, callback=inject_transition, rng=0)
    assert len(steps) == 1
