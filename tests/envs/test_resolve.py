import gymnasium
import numpy as np
import pytest

from fmc import InputError
from fmc.envs import Gym
from fmc.envs.resolve import find_make_arguments, resolve_environment
from fmc.spec import ActionType
from tests.environments import Plane


def resolve_seeded(env, env_kwargs=None):
    return resolve_environment(env, env_kwargs, np.random.default_rng(0))


def test_environment_is_returned_with_its_spec(plane):
    environment, spec = resolve_seeded(plane)
    assert environment is plane
    assert (spec.action_type, spec.feature_count) == (ActionType.VECTOR, 2)


def test_id_is_made_with_its_arguments_and_a_seed_from_the_generator():
    environment, spec = resolve_seeded("CartPole-v1", {"max_episode_steps": 7})
    assert isinstance(environment, Gym)
    assert spec.episode_limit == 7
    assert spec.seed == np.random.default_rng(0).integers(2**31)


@pytest.mark.parametrize(
    ("env", "env_kwargs", "message"),
    [
        (Plane, None, r"Plane\(\), not the class"),
        (len, None, "use fmc.Simulator"),
        (Plane(), {"g": 1}, "env_kwargs applies only"),
        ("CartPole-v1", 3, "env_kwargs must be"),
    ],
)
def test_invalid_argument_is_refused(env, env_kwargs, message):
    with pytest.raises(InputError, match=message):
        resolve_seeded(env, env_kwargs)


@pytest.mark.parametrize("kwargs", [{}, {"g": 3.0}, {"max_episode_steps": 9}])
def test_make_arguments_are_the_differences_from_the_registration(kwargs):
    assert find_make_arguments(gymnasium.make("Pendulum-v1", **kwargs)) == ("Pendulum-v1", kwargs)


def test_wrapped_environment_has_no_make_arguments():
    env = gymnasium.wrappers.NormalizeReward(gymnasium.make("Pendulum-v1"))
    assert find_make_arguments(env) == (None, {})
