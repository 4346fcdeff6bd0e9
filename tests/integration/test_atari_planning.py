"""`plan`, `Planner` and their components on an Atari emulator."""

import gymnasium
import numpy as np
import pytest

import fmc
from fmc.envs import Atari
from fmc.planning.swarm_search.search import SwarmSearch
from fmc.spec import describe_environment
from tests.envs.helpers import compute_replay_score, step_walker
from tests.planning.simulators import run_episode

SPECIAL_CASE_GAMES = [
    "Qbert",  # diverges in a new emulator
    "Tetris",  # diverges in a new emulator
    "Breakout",  # waits for FIRE
    "Pong",  # has no lives
    "Freeway",  # has no lives
    "Skiing",  # has only negative rewards
    "Backgammon",  # has no NOOP
    "Berzerk",  # reseeds itself on reset
]


@pytest.mark.parametrize("game", SPECIAL_CASE_GAMES)
def test_plan_replays_in_plain_gymnasium(game):
    episode = fmc.plan(game, horizon=400, budget=2000, rng=1)
    assert compute_replay_score(episode) == episode.score
    assert 300 < len(episode.actions) <= 400
    assert episode.simulated <= 2000


def test_plan_from_a_partially_drawn_reset_does_not_depend_on_the_worker_count():
    serial, parallel = (
        fmc.plan("Qbert", horizon=100, budget=400, n_walkers=3, rng=0, workers=worker_count)
        for worker_count in (1, 2)
    )
    np.testing.assert_array_equal(serial.actions, parallel.actions)
    assert serial.simulated == parallel.simulated <= 400


@pytest.mark.parametrize("name", ["Qbert", "Tetris", "TicTacToe3D", "Pitfall2"])
def test_restore_is_exact_around_partially_drawn_frames(name):
    game = Atari(name, seed=5)
    rng = np.random.default_rng(0)
    env = gymnasium.make(game.env_id, obs_type="ram", **game.env_kwargs)
    env.reset(seed=5)
    path = [game.reset().states]
    for _ in range(60):
        action = rng.integers(game.action_space.n)
        repeat_count = rng.integers(1, 12)
        step_walker(game, path[rng.integers(len(path))], action, repeat_count)  # another branch
        transition = step_walker(game, path[-1], action, repeat_count)
        path.append(transition.states)
        for _ in range(transition.steps[0]):
            expected_ram, *_ = env.step(action)
        np.testing.assert_array_equal(transition.observations[0], expected_ram)


def test_default_search_scores_at_least_as_much_as_textbook_fmc():
    default = fmc.plan("Breakout", horizon=500, budget=5000, rng=0)
    textbook = fmc.plan("Breakout", horizon=500, budget=5000, rng=0, textbook=True)
    assert default.score >= max(textbook.score, 3)


def test_horizon_counts_steps_with_frameskip():
    episode = fmc.plan("MsPacman", horizon=150, budget=900, env_kwargs={"frameskip": 4}, rng=0)
    assert 140 < len(episode.actions) <= 150
    assert compute_replay_score(episode) == episode.score > 0


def test_max_episode_steps_limits_the_horizon():
    episode = fmc.plan("Pong", horizon=200, budget=600, env_kwargs={"max_episode_steps": 50}, rng=0)
    assert len(episode.actions) == 50


def test_automatic_cells_find_the_position_of_the_player():
    game = Atari("MontezumaRevenge", autofire=True)
    search = SwarmSearch(game, describe_environment(game), 24_000, None, rng=0)
    list(search)
    cells = search.go_explore.archive.cells
    assert cells.position_bytes.tolist() == [42, 43]
    assert {3, 65} <= set(cells.persistent_bytes)  # the room and the items
    assert 0 not in cells.persistent_bytes  # the clock
    assert search.analyzer.ram_statistics.input_mirror_mask[102]


@pytest.mark.parametrize(("autofire", "action_count"), [(True, 5), (False, 4)])
def test_autofire_adds_an_action_that_the_episode_does_not_contain(autofire, action_count):
    actions = set()
    episode = fmc.plan(
        "Breakout",
        horizon=100,
        budget=1000,
        config=fmc.SwarmSearchConfig(autofire=autofire),
        callback=lambda progress: actions.update(progress.swarm.moved.actions.tolist()),
        rng=0,
    )
    assert actions == set(range(action_count))
    assert episode.actions.max() <= 3


def test_large_budget_without_a_horizon_lifts_the_frame_limit():
    episode = fmc.plan("Pong", budget=200_000, rng=0, callback=lambda progress: True)
    assert episode.env_kwargs["max_num_frames_per_episode"] == 0


def test_planner_scores_with_sticky_actions():
    assert run_episode(gymnasium.make("ALE/MsPacman-v5", obs_type="ram"), 130, budget=40) >= 50
    assert run_episode(gymnasium.make("ALE/Qbert-v5"), 5, budget=40) == 0
