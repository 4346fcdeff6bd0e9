import numpy as np
import pytest

import fmc
from fmc import learn
from fmc.learn.probing.targets import ProbeTargets


def create_targets(rewards):
    episodes = np.zeros(len(rewards), int)
    return ProbeTargets(learn.Recording(None, None, np.array(rewards), episodes, None), gamma=1)


@pytest.fixture
def rally_targets():
    """Return a won and a lost rally of 40 steps each, followed by 5 steps of an unfinished one."""
    rewards = np.zeros(85)
    rewards[[39, 79]] = [1, -1]
    return create_targets(rewards)


def test_late_auc_uses_the_last_20_steps_of_finished_rallies(rally_targets):
    assert rally_targets.labeled_mask.tolist() == [True] * 80 + [False] * 5
    predictions = np.repeat([0.0, 1, 0, -1], 20)
    metrics = rally_targets.compute_metrics(predictions, rally_targets.labeled_mask)
    assert metrics == pytest.approx({"r2": 0.5, "auc": 0.875, "late_auc": 1})


@pytest.mark.parametrize("step_count", [0, 40])
def test_metrics_are_nan_without_both_outcomes(rally_targets, step_count):
    metrics = rally_targets.compute_metrics(np.zeros(step_count), np.arange(85) < step_count)
    np.testing.assert_equal(metrics, {"r2": np.nan, "auc": np.nan, "late_auc": np.nan})


def test_dense_rewards_have_no_rallies():
    targets = create_targets([1.0, -1, 1])
    assert targets.compute_metrics(np.array([1.0, 0, 1]), targets.labeled_mask) == {"r2": 1}


def test_constant_returns_are_rejected():
    with pytest.raises(fmc.InputError, match="Every return in the recording is 0"):
        create_targets([0.0, 0, 0])
