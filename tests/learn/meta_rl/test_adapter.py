import numpy as np
import pytest

import fmc
from fmc import learn
from tests.learn.helpers import (
    GOALS,
    POSTERIOR_TYPES,
    ROBOT,
    OpaqueTask,
    create_robot_posterior,
    record_goal_context,
)


@pytest.fixture(params=POSTERIOR_TYPES, scope="module")
def posterior(request):
    return create_robot_posterior(request.param)


@pytest.mark.parametrize("update", ["episode", "step"])
def test_task_is_stepped_exactly_horizon_times_per_episode(posterior, update):
    adapter = learn.Adapter(posterior, update=update, rng=0)
    env = OpaqueTask(GOALS[0])
    for episode_count in (1, 2):
        adapter.play(env)
        assert env.step_count == len(adapter.context.rewards) == ROBOT.horizon * episode_count


def test_actions_do_not_depend_on_the_order_of_the_context(posterior):
    context = record_goal_context(GOALS[0])
    shuffled = context.take(np.random.default_rng(0).permutation(ROBOT.horizon))
    expected = learn.Adapter(posterior, context, rng=0).play(OpaqueTask(GOALS[0]))
    actual = learn.Adapter(posterior, shuffled, rng=0).play(OpaqueTask(GOALS[0]))
    np.testing.assert_array_equal(actual.transitions.actions, expected.transitions.actions)
    assert expected.score > 11


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"update": "often"}, "update must be"),
        ({"prior_episodes": -1}, "prior_episodes must be"),
        (
            {"context": learn.Context.empty(3, (2,))},
            r"context.states must have shape \(0, 2\), not \(0, 3\)",
        ),
    ],
)
def test_invalid_arguments_are_rejected(options, message):
    with pytest.raises(fmc.InputError, match=message):
        learn.Adapter(learn.GridPosterior(ROBOT), **options)


def test_non_finite_reward_is_rejected():
    env = OpaqueTask(GOALS[0])
    env.step = lambda action: (np.zeros(2), np.nan, False, False, {})
    with pytest.raises(fmc.InputError, match="finite reward"):
        learn.Adapter(learn.GridPosterior(ROBOT), rng=0).play(env)
