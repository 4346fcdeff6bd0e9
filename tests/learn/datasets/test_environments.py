import gymnasium
import pytest

import fmc
from fmc.learn.datasets.environments import create_environments, resolve_limits


@pytest.mark.parametrize(
    ("horizon", "budget", "expected"),
    [(None, None, (500, 200_000)), (20, 7, (20, 7)), (900, None, (500, 200_000))],
)
def test_horizon_defaults_to_the_time_limit_and_is_capped_by_it(horizon, budget, expected):
    assert resolve_limits(gymnasium.make("CartPole-v1"), horizon, budget) == expected


@pytest.mark.parametrize(("observations", "env_kwargs"), [("pixels", {}), (None, {"g": 1})])
def test_options_for_an_id_are_rejected_with_an_instance(observations, env_kwargs):
    with pytest.raises(fmc.InputError, match="observations and env_kwargs apply only"):
        create_environments(gymnasium.make("Pendulum-v1"), observations, env_kwargs)


def test_only_the_recording_environment_renders():
    planning_env, recording_env = create_environments("Pendulum-v1", "pixels", {"g": 1.0})
    assert (planning_env.render_mode, recording_env.render_mode) == (None, "rgb_array")
    assert planning_env.unwrapped.g == recording_env.unwrapped.g == 1
