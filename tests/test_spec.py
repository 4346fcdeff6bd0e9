from dataclasses import replace

import numpy as np
import pytest
from gymnasium import spaces

import fmc
from fmc.spec import ActionType, count_restore_steps, describe_environment, get_action_type
from tests.environments import Plane


class DeclaringPlane(Plane):
    action_space = spaces.Discrete(3, start=-1)
    holds = (2, 7)
    horizon = 50
    tallies = 1

    def reset(self):
        return fmc.Transition(np.zeros((1, 2)), np.zeros((1, 4), np.uint8), np.zeros((1, 3)))

    def replay_costs(self, states):
        return np.full(len(states), 5)


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (spaces.Discrete(3), ActionType.DISCRETE),
        (spaces.Box(0, 1, (2,)), ActionType.VECTOR),
        (spaces.MultiBinary([2, 3]), ActionType.POLICY_DEFINED),
        (None, ActionType.POLICY_DEFINED),
    ],
)
def test_action_space_is_classified(space, expected):
    assert get_action_type(space) is expected


def test_minimal_environment_gets_defaults(plane):
    spec = describe_environment(plane)
    assert spec.feature_count == 2
    assert spec.objective_count == 1
    assert spec.action_repeat_range == (1, 1)
    assert spec.episode_limit is None
    assert not any([spec.tabular, spec.stochastic, spec.has_play, spec.has_state_codec])
    assert not spec.has_countable_actions
    assert count_restore_steps(plane, spec, np.zeros((3, 2))) == 0


def test_optional_attributes_are_read():
    environment = DeclaringPlane()
    spec = describe_environment(environment)
    assert spec.action_count == 3
    assert spec.first_action == -1
    assert spec.objective_count == 2
    assert spec.mean_action_repeat == 4
    assert spec.episode_limit == 50
    assert spec.tabular
    assert spec.has_countable_actions
    assert count_restore_steps(environment, spec, np.zeros((3, 2))) == 15


def test_high_dimensional_means_nine_or_more_real_features(plane):
    spec = replace(describe_environment(plane), feature_count=9)
    assert spec.is_high_dimensional
    assert not replace(spec, feature_count=8).is_high_dimensional
    assert not replace(spec, observation_dtype=np.dtype(np.uint8)).is_high_dimensional
