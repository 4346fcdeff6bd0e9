import json

import gymnasium
import pytest

import fmc
from fmc.envs import Gym
from tests.environments import Plane
from tests.envs.helpers import (
    HiddenStateEnv,
    compute_replay_score,
    make_wrapped_pendulum,
    make_wrapped_pong,
)


@pytest.mark.parametrize(
    "env",
    [
        "CartPole",
        "Acrobot",
        "Taxi",
        "FrozenLake",
        "Blackjack",
        pytest.param("Ant", marks=pytest.mark.requires("mujoco")),
        pytest.param("Humanoid", marks=pytest.mark.requires("mujoco")),
        pytest.param("Reacher", marks=pytest.mark.requires("mujoco")),
        pytest.param("LunarLander", marks=pytest.mark.requires("Box2D")),
        "Breakout",
        Plane,
        HiddenStateEnv,
        make_wrapped_pendulum,
        make_wrapped_pong,
    ],
)
def test_environment_satisfies_the_contract(env):
    fmc.check_environment(env() if callable(env) else env, steps=6)


def test_contract_check_detects_a_step_that_modifies_its_states():
    class MutatingPlane(Plane):
        def step(self, states, actions, repeats):
            states += actions
            return fmc.Transition(states, states.copy(), actions[:, 0])

    with pytest.raises(fmc.InputError, match="leave its states unchanged"):
        fmc.check_environment(MutatingPlane())


@pytest.mark.parametrize(
    ("name", "budget", "min_score"),
    [
        ("MountainCar", 60_000, -130),
        ("Taxi", 60_000, 3),
        ("CartPole", 20_000, 500),
        ("FrozenLake", 5000, 1),
    ],
)
def test_plan_solves_the_task_and_replays_in_plain_gymnasium(name, budget, min_score, tmp_path):
    fmc.plan(name, budget=budget, rng=0).save(tmp_path / "run.npz")
    episode = fmc.Episode.load(tmp_path / "run.npz")
    assert compute_replay_score(episode) == episode.score >= min_score
    assert episode.stochastic == (name == "FrozenLake")


@pytest.mark.requires("Box2D")
def test_replayed_steps_count_against_the_budget(monkeypatch):
    env = gymnasium.make("LunarLander-v3")
    core_type = type(env.unwrapped)
    original_step = core_type.step
    stepped_actions = []

    def record_step(self, action):
        stepped_actions.append(action)
        return original_step(self, action)

    monkeypatch.setattr(core_type, "step", record_step)
    gym = Gym(env)
    stepped_actions.clear()
    episode = fmc.plan(gym, horizon=60, budget=3000, rng=0)
    assert len(episode.actions) == 60
    assert episode.simulated <= 3000
    # Each reset takes one step, and the final verification is outside the budget.
    assert episode.simulated < len(stepped_actions) < 1.3 * episode.simulated


@pytest.mark.requires("mujoco")
def test_half_cheetah_runs_forward():
    episode = fmc.plan("HalfCheetah", horizon=60, budget=24_000, rng=0)
    assert episode.score > 50
    assert episode.simulated <= 24_000


@pytest.mark.parametrize("make_env", [HiddenStateEnv, make_wrapped_pendulum])
def test_hidden_state_is_restored_in_workers(make_env):
    env = make_env()
    serial, parallel = (
        fmc.plan(env, horizon=30, budget=1500, rng=0, workers=worker_count)
        for worker_count in (1, 2)
    )
    assert serial.score == parallel.score
    assert compute_replay_score(serial, env) == pytest.approx(serial.score)
    assert serial.env_id is None


def test_commands_plan_and_record_a_gymnasium_environment(cli, tmp_path):
    result = cli("play", "frozenlake", "--budget", 3000, "--workers", 1)
    assert "only for that seed" in result.stdout
    fmc.plan("Pendulum", horizon=10, rng=0).save(tmp_path / "Pendulum.npz")
    cli("replay", "Pendulum.npz", "--video", "run.mp4")
    assert (tmp_path / "run.mp4").stat().st_size > 1000


def test_commands_load_an_environment_from_a_file(cli, tmp_path):
    (tmp_path / "own.py").write_text(
        "import gymnasium\n"
        "gymnasium.register('Own-v0', 'gymnasium.envs.classic_control:CartPoleEnv', "
        "max_episode_steps=30)\n"
    )
    assert json.loads(cli("play", "own.py:Own-v0", "--budget", 900, "--json").stdout)["score"] == 30
    assert "--module" in cli("replay", "Own.npz", code=1).stderr
    assert "Score 30" in cli("replay", "Own.npz", "--module", "own").stdout
