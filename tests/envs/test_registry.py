import pytest

from fmc import InputError
from fmc.envs import registry


@pytest.mark.parametrize("name", ["MsPacman", "ms_pacman", "Ms. Pac-Man", "ale/mspacman-v5"])
def test_informal_game_name_is_resolved(name):
    assert registry.resolve_id(name) == "ALE/MsPacman-v5"


def test_latest_version_is_preferred_unless_one_is_given():
    assert registry.resolve_id("cartpole") == "CartPole-v1"
    assert registry.resolve_id("cartpole-v0") == "CartPole-v0"


@pytest.mark.parametrize(
    ("name", "suggestion"),
    [("MsPacmn", "MsPacman"), ("montezuma", "MontezumaRevenge"), ("ALE/Pong-v9", "Pong-v5")],
)
def test_unknown_name_error_suggests_similar_ids(name, suggestion):
    with pytest.raises(InputError, match=f"Nearest: .*{suggestion}"):
        registry.resolve_id(name)


def test_lists_contain_104_games_and_only_latest_versions():
    assert len(registry.list_games()) == 104
    env_ids = registry.list_ids()
    assert {"CartPole-v1", "ALE/Pong-v5"} <= set(env_ids)
    assert "CartPole-v0" not in env_ids


@pytest.mark.parametrize(
    ("name", "env_kwargs", "message"),
    [
        ("CartPole", {"mass": 2}, "Cannot make CartPole-v1"),
        ("Pong", {"frameskip": 10**6}, "10,000"),
    ],
)
def test_invalid_env_kwargs_are_rejected(name, env_kwargs, message):
    with pytest.raises(InputError, match=message):
        registry.make_env(registry.resolve_id(name), env_kwargs)
