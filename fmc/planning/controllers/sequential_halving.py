"""Sequential halving (Karnin, Koren and Somekh, 2013) among action sequences with noisy returns."""

import numpy as np

from fmc.planning.controllers.protocol import Decision
from fmc.planning.controllers.sequence_evaluator import SequenceEvaluator
from fmc.spec import EnvironmentSpec
from fmc.utils.types import Array

_MAX_ENUMERATED_ACTIONS = 8
# The top ranks of single samples are mostly noise, so lower quantiles are included too.
_FINALIST_QUANTILES = np.array([0, 0.01, 0.05, 0.15, 0.3, 0.5])


def select_finalists(ranked: Array, spec: EnvironmentSpec) -> Array:
    """Return the best of the `ranked` sequences first, followed by diverse alternatives.

    With few discrete actions there is one finalist for each first action.
    """
    if not 0 < spec.action_count <= _MAX_ENUMERATED_ACTIONS:
        return ranked[np.unique((len(ranked) * _FINALIST_QUANTILES).astype(int))]
    finalists = ranked[:1].repeat(spec.action_count, axis=0)
    actions = spec.first_action + np.arange(spec.action_count)
    finalists[:, 0] = np.roll(actions, spec.first_action - ranked[0, 0])
    for finalist in finalists:
        finalist[:] = next((row for row in ranked if row[0] == finalist[0]), finalist)
    return finalists


def run_sequential_halving(
    evaluator: SequenceEvaluator, decision: Decision, sequences: Array
) -> Array:
    """Return the sequence with the best mean return. Each round spends half of what remains."""
    while len(sequences) > 1:
        reserve = decision.budget.remaining / 2 if len(sequences) > 2 else 0
        means = evaluator.estimate_mean_returns(decision, sequences, reserve)
        if not np.isfinite(means).any():
            break
        sequences = sequences[np.argsort(-means, kind="stable")[: (len(sequences) + 1) // 2]]
    return sequences[0]
