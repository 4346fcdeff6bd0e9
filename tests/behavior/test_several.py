import inspect
from annotationlib import Format

import numpy as np
import pytest
from gymnasium.spaces import Box

import fmc
from fmc import InputError
from fmc.behavior import several

PLAN_PARAMETERS = inspect.signature(fmc.plan, annotation_format=Format.STRING).parameters
CONSUMED_PARAMETERS = {"env", "budget", "rng", "env_kwargs"}
REFUSED_PARAMETERS = {"critic", "checkpoint"}


@pytest.fixture
def plan_calls(monkeypatch):
    """Replace `plan` with a stub that records its keyword arguments."""
    calls = []

    def record_call(environment, **options):
        calls.append(options)
        return fmc.Episode(0.0, np.ones((3, 2)), 0, interrupted=len(calls) == 3)

    monkeypatch.setattr(several, "plan", record_call)
    return calls


def step_outward(positions, moves):
    next_positions = positions + moves / np.maximum(np.linalg.norm(moves, axis=1, keepdims=True), 1)
    rewards = np.linalg.norm(next_positions, axis=1) - np.linalg.norm(positions, axis=1)
    return next_positions, rewards, False


def test_episodes_have_high_scores_and_different_directions():
    simulator = fmc.Simulator(step_outward, np.zeros(2), Box(-1, 1, (2,)), batched=True)
    episodes = fmc.plan_several(simulator, 3, horizon=30, budget=6000, rng=0)
    displacements = np.array([episode.actions.sum(axis=0) for episode in episodes])
    directions = displacements / np.linalg.norm(displacements, axis=1, keepdims=True)
    assert min(episode.score for episode in episodes) > 24
    assert np.triu(directions @ directions.T, 1).max() < 0.5


@pytest.mark.parametrize(
    "name", sorted(PLAN_PARAMETERS.keys() - CONSUMED_PARAMETERS - REFUSED_PARAMETERS)
)
def test_argument_of_plan_reaches_every_search(plane, plan_calls, name):
    value = 17 if name == "horizon" else object()  # `plan_several` also reads the horizon.
    fmc.plan_several(plane, 2, **{name: value})
    assert [call[name] for call in plan_calls] == [value, value]


@pytest.mark.parametrize(
    ("name", "value"),
    [("critic", abs), ("checkpoint", "plan.npz"), ("algorithm", "icem"), ("algorithm", "rollout")],
)
def test_unusable_argument_is_refused_before_any_search(plane, plan_calls, name, value):
    with pytest.raises(InputError, match=f"plan_several does not take {name}"):
        fmc.plan_several(plane, 2, **{name: value})
    assert not plan_calls


def test_searches_share_the_budget_and_stop_after_an_interrupt(plane, plan_calls):
    assert len(fmc.plan_several(plane, 5, budget=104)) == 3
    assert [call["budget"] for call in plan_calls] == [20, 20, 20]
    assert plan_calls[0]["critic"] is None
    assert [len(call["critic"].archive) for call in plan_calls[1:]] == [3, 6]


def test_value_iteration_accepts_the_novelty_critic():
    simulator = fmc.Simulator(lambda state, action: (state + 2 * action - 1, 0.0, False), 0, 2)
    options = {"horizon": 4, "budget": 400, "algorithm": "value_iteration", "rng": 0}
    episodes = fmc.plan_several(simulator, 2, **options)
    assert [episode.algorithm for episode in episodes] == ["value_iteration"] * 2
