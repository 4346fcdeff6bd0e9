import pytest
from gymnasium.spaces import Box

import fmc
from fmc import learn
from tests.learn.helpers import create_line_family


def test_task_applies_the_dynamics_and_truncates_at_the_horizon():
    env = learn.Task(create_line_family(horizon=2), [2.0])
    assert env.reset()[0].tolist() == [0]
    assert env.step(1)[1:4] == (-1, False, False)
    assert env.step(1)[1:4] == (0, False, True)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"horizon": 0}, "horizon"),
        ({"tasks": {"training": [1], "held_out": []}}, "non-empty sets"),
        ({"actions": Box(-1, 1, (2, 2))}, "one-dimensional Box"),
    ],
)
def test_invalid_fields_are_rejected(overrides, message):
    with pytest.raises(fmc.InputError, match=message):
        create_line_family(**overrides)
