from functools import cache

import numpy as np
import pytest

from fmc import learn
from tests.learn.helpers import (
    FIXTURES,
    GOALS,
    POSTERIOR_TYPES,
    ROBOT,
    OpaqueTask,
    create_line_family,
    create_robot_posterior,
    record_goal_context,
)


@cache
def compute_held_out_returns(posterior_type):
    return learn.adapt(create_robot_posterior(posterior_type), passes=1, rng=0).returns


@pytest.fixture(scope="module")
def goal_contexts():
    return [record_goal_context(goal) for goal in GOALS]


@pytest.mark.parametrize("posterior_type", POSTERIOR_TYPES)
def test_goal_is_found_by_the_tenth_episode(posterior_type):
    returns = compute_held_out_returns(posterior_type)
    assert returns[0] <= 3
    assert returns[9] >= 11.5


def test_updating_after_each_step_adapts_in_fewer_episodes():
    result = learn.adapt(learn.GridPosterior(ROBOT), episodes=3, passes=1, update="step", rng=0)
    assert result.returns[2] > compute_held_out_returns("grid")[2] + 2


@pytest.mark.parametrize("posterior_type", POSTERIOR_TYPES)
def test_context_of_another_task_does_not_raise_the_return(posterior_type, goal_contexts):
    posterior = create_robot_posterior(posterior_type)
    scores = [
        learn.Adapter(posterior, goal_contexts[index - 1], rng=0).play(OpaqueTask(goal)).score
        for index, goal in enumerate(GOALS)
    ]
    assert np.mean(scores) <= 3


def test_stored_context_takes_effect_after_the_prior_episodes(goal_contexts, tmp_path):
    goal_contexts[0].save(tmp_path / "context.npz")
    for path in (tmp_path / "context.npz", FIXTURES / "context-v1.npz"):
        options = {"context": learn.Context.load(path), "prior_episodes": 1, "rng": 0}
        returns = learn.adapt(learn.GridPosterior(ROBOT), GOALS[:1], 2, 10, **options).returns
        assert returns[0] < 6
        assert returns[1] > 13


@pytest.mark.parametrize("posterior_type", POSTERIOR_TYPES)
def test_result_does_not_depend_on_the_worker_count(posterior_type):
    posterior = create_robot_posterior(posterior_type)
    serial = learn.adapt(posterior, GOALS[:3], 2, 1, rng=0)
    parallel = learn.adapt(posterior, GOALS[:3], 2, 1, rng=0, workers=2)
    np.testing.assert_equal(vars(parallel), vars(serial))


@pytest.mark.requires("torch")
@pytest.mark.parametrize(
    "family", [learn.target_speed(), create_line_family()], ids=lambda family: family.name
)
def test_trained_posterior_adapts_with_continuous_and_discrete_actions(family, tmp_path):
    learn.train_posterior(family, steps=500, rng=0).save(tmp_path / "posterior.npz")
    learned_posterior = learn.LearnedPosterior.load(tmp_path / "posterior.npz", family)
    for posterior in (learned_posterior, learn.GridPosterior(family)):
        result = learn.adapt(posterior, family.tasks["held_out"][:4], 3, 2, rng=0)
        assert result.returns[2] > result.returns[0] / 3
        assert result.success[2] >= 0.7
