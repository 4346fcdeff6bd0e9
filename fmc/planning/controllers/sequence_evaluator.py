"""The returns of open-loop action sequences, each played from the current state."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fmc.envs.legal_actions import Legal
from fmc.planning.controllers.outlier_penalty import OutlierPenalty
from fmc.planning.controllers.protocol import ControllerConfig, Decision
from fmc.planning.default_policy import create_exploration_policy
from fmc.scores import validate_proposal
from fmc.storage.serialization import DeclaredState
from fmc.utils.types import Array
from fmc.walkers import Walkers

type ActionSource = Callable[[Walkers, Array, int], Array]
"""Returns the actions for the running walkers, given their rollout indices and the step."""

_MIN_RETURN = -1e12
_DEATH_PENALTY = 1e6  # ranks a lost life or a NaN below every sequence that continues


class EvaluatedSequences(NamedTuple):
    """`(n, depth, ...)` action sequences, and their returns: −inf beyond the budget."""

    actions: Array
    returns: Array

    def extend_with(self, other: EvaluatedSequences) -> EvaluatedSequences:
        return EvaluatedSequences(*map(np.concatenate, zip(self, other, strict=True)))

    def get_best(self) -> Array:
        return self.actions[self.returns.argmax()]


class SequenceEvaluator(DeclaredState):
    """Plays rollouts within the budget of a decision.

    Attributes:
        outlier_penalty: Present for an articulated body, unless the user gives a value function.
        can_terminate: Whether any rollout has died.
    """

    state_attributes = ("outlier_penalty", "can_terminate")

    def __init__(self, config: ControllerConfig) -> None:
        has_penalty = config.spec.is_high_dimensional and config.options.critic is None
        self.outlier_penalty = OutlierPenalty() if has_penalty else None
        self.can_terminate = False
        self._config = config

    def get_rollout_cost(self, decision: Decision, depth: int) -> int:
        return depth + self._config.count_restore_steps(decision.root.states)

    def evaluate_sequences(
        self, decision: Decision, sequences: Array, reserve: float = 0
    ) -> EvaluatedSequences:
        """Play each of `sequences` once, leaving `reserve` steps of the budget."""
        count, depth = sequences.shape[:2]
        spec = self._config.spec

        def get_actions(walkers: Walkers, rows: Array, step: int) -> Array:
            actions = sequences[rows, step]
            if step and isinstance(spec.policy, Legal):  # every first action is legal at the root
                _resample_illegal_actions(spec.policy, walkers, actions, self._config.rng)
            return actions

        if not spec.has_play or isinstance(spec.policy, Legal):
            returns = self._run_rollouts(decision, count, depth, get_actions, reserve)
            return EvaluatedSequences(sequences, returns)
        returns = np.full(count, -np.inf)
        count = min(count, self._count_affordable(decision, depth, reserve))
        if count > 0:
            states = decision.root.states.repeat(count, axis=0)
            outcome = self._config.simulate_sequences(decision.budget, states, sequences[:count])
            ended = Walkers.at(outcome._replace(rewards=np.fmax(outcome.rewards, -np.inf)))
            returns[:count] = self._compute_returns(ended, outcome.steps, depth)
        return EvaluatedSequences(sequences, returns)

    def estimate_mean_returns(self, decision: Decision, sequences: Array, reserve: float) -> Array:
        """Play all `sequences` as often as the budget allows. Return the means, or NaN."""
        totals = np.zeros(len(sequences))
        round_count = 0
        while self._count_affordable(decision, sequences.shape[1], reserve) >= len(sequences):
            totals += self.evaluate_sequences(decision, sequences).returns
            round_count += 1
        return totals / round_count if round_count else np.full(len(sequences), np.nan)

    def sample_sequences(
        self, decision: Decision, count: int, depth: int, visited: list[Array] | None = None
    ) -> EvaluatedSequences:
        """Play `count` rollouts of the policy, and append their observations to `visited`."""
        config = self._config
        policy = config.options.resolve_policy(
            lambda: create_exploration_policy(config.environment, config.spec)
        )
        sequences = np.empty(0)

        def propose_actions(walkers: Walkers, rows: Array, step: int) -> Array:
            nonlocal sequences
            actions, _ = validate_proposal(policy(walkers, config.rng), len(walkers))
            if not len(sequences):  # the first action fills the steps that no rollout reaches
                shape = (count, depth, *actions.shape[1:])
                sequences = np.broadcast_to(actions[:1, None], shape).copy()
            sequences[rows, step] = actions
            return actions

        returns = self._run_rollouts(decision, count, depth, propose_actions, 0, visited)
        return EvaluatedSequences(sequences, returns)

    def _count_affordable(self, decision: Decision, depth: int, reserve: float) -> int:
        return int(decision.budget.remaining - reserve) // self.get_rollout_cost(decision, depth)

    def _run_rollouts(
        self,
        decision: Decision,
        count: int,
        depth: int,
        get_actions: ActionSource,
        reserve: float,
        visited: list[Array] | None = None,
    ) -> Array:
        config = self._config
        budget = decision.budget
        returns = np.full(count, -np.inf)
        first_row = 0
        while first_row < count and (size := self._count_affordable(decision, depth, reserve)) > 0:
            if config.spec.restores_by_replay:
                size = 1  # only the state that was stepped last is restored for free
            rows = np.arange(first_row, min(first_row + size, count))
            first_row += len(rows)
            walkers = Walkers.at(decision.root).take([0] * len(rows))
            for step in range(depth):
                actions = get_actions(walkers, rows, step)
                outcome = config.simulate_step(budget, walkers.states, actions)
                totals = walkers.cum_rewards + np.nan_to_num(outcome.rewards, nan=-np.inf)
                walkers = Walkers.at(outcome._replace(rewards=totals))
                walkers = replace(walkers, actions=actions, nodes=rows)
                if visited is not None:
                    visited.append(walkers.observations)
                active = walkers.running & (walkers.scores > -np.inf) & (step + 1 < depth)
                if config.spec.has_replay_costs:  # restoring may cost more than it did at the root
                    cost = config.count_restore_steps(walkers.states[active]) + active.sum()
                    active &= budget.spent + cost <= budget.limit
                if not active.all():
                    returns[rows[~active]] = self._compute_returns(
                        walkers.where(~active), step + 1, depth
                    )
                    walkers = walkers.where(active)
                    rows = rows[active]
                    if not len(rows):
                        break
        return returns

    def _compute_returns(self, ended: Walkers, steps: Array | int, depth: int) -> Array:
        returns = np.maximum(self._config.estimate_returns(ended), _MIN_RETURN)
        returns[ended.dead & ~ended.done] -= _DEATH_PENALTY
        self.can_terminate |= bool(ended.dead.any())
        if self.outlier_penalty is None:
            return returns
        return returns - self.outlier_penalty.compute_penalty(
            ended, steps, depth, self.can_terminate
        )


def _resample_illegal_actions(
    policy: Legal, walkers: Walkers, actions: Array, rng: np.random.Generator
) -> None:
    """Replace in place the actions that are illegal in the states of `walkers`.

    A sequence leaves the states that it was sampled in after another first action, or after
    another random outcome.
    """
    for index, (state, action) in enumerate(zip(walkers.states, actions, strict=True)):
        if not _contains_action(policy.legal(state), action):
            sampled, _ = policy(walkers.take([index]), rng)
            actions[index] = sampled[0]


def _contains_action(candidates: Collection[Any], action: Any) -> bool:
    if isinstance(action, int | str):
        return action in candidates
    return any(np.array_equal(candidate, action) for candidate in candidates)
