"""The regression targets of a recording, and the metrics of a probe's predictions."""

import numpy as np
from sklearn.metrics import r2_score, roc_auc_score

from fmc.learn.datasets.recording import Recording
from fmc.learn.probing.returns import discounted_returns, rallies
from fmc.utils.types import Array
from fmc.utils.validation import InputError

_LATE_STEP_COUNT = 20
_MAX_RALLY_REWARD_DENSITY = 0.1


class ProbeTargets:
    """The return of each step and, in a game of rallies, the winner of its rally.

    A recording is a game of rallies if its rewards are sparse and have both signs.

    Attributes:
        returns: `(steps,)` discounted returns. In a game of rallies, each ends with its rally.
        labeled_mask: `(steps,)`, false in a rally whose episode ended before a point was scored.
    """

    def __init__(self, recording: Recording, gamma: float) -> None:
        rewards = recording.rewards
        is_sparse = np.count_nonzero(rewards) / len(rewards) < _MAX_RALLY_REWARD_DENSITY
        self._has_rallies = bool(is_sparse and rewards.min() < 0 < rewards.max())
        self.returns = discounted_returns(rewards, recording.episodes, gamma, self._has_rallies)
        if np.ptp(self.returns) == 0:
            raise InputError(
                f"Every return in the recording is {self.returns[0]:g}, so no probe can be fitted."
            )
        rally_indices = rallies(rewards, recording.episodes)
        last_steps = np.searchsorted(rally_indices, rally_indices, "right") - 1
        final_rewards = rewards[last_steps]
        self.labeled_mask = final_rewards != 0 if self._has_rallies else np.ones(len(rewards), bool)
        self._win_mask = final_rewards > 0
        self._late_mask = last_steps - np.arange(len(rewards)) < _LATE_STEP_COUNT

    def compute_metrics(self, predictions: Array, step_mask: Array) -> dict[str, float]:
        """Return `r2` and, with rallies, `auc` and `late_auc`, over the steps in `step_mask`."""
        metrics = {"r2": _compute_r2(self.returns[step_mask], predictions)}
        if self._has_rallies:
            win_mask = self._win_mask[step_mask]
            late_mask = self._late_mask[step_mask]
            metrics["auc"] = _compute_auc(win_mask, predictions)
            metrics["late_auc"] = _compute_auc(win_mask[late_mask], predictions[late_mask])
        return metrics


def _compute_r2(returns: Array, predictions: Array) -> float:
    """Return the coefficient of determination, or NaN where it is undefined."""
    is_defined = len(returns) > 0 and np.ptp(returns) > 0 and np.isfinite(predictions).all()
    return float(r2_score(returns, predictions.astype(float))) if is_defined else np.nan


def _compute_auc(win_mask: Array, predictions: Array) -> float:
    """Return the area under the ROC curve, or NaN where it is undefined."""
    is_defined = win_mask.any() and not win_mask.all() and np.isfinite(predictions).all()
    return float(roc_auc_score(win_mask, predictions)) if is_defined else np.nan
