"""Rolling horizon evolution (Perez et al., 2013): mutation of open-loop action sequences.

In a stochastic simulator a tree of states overestimates lucky branches, and with an articulated
body it commits to the first dive. Here every sequence is played from the real state and scored at
its end. If outcomes are random, sequential halving chooses among the best.
"""

from collections import deque
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fmc.planning.controllers.protocol import ActionChoice, ControllerConfig, Decision
from fmc.planning.controllers.sequence_evaluator import EvaluatedSequences, SequenceEvaluator
from fmc.planning.controllers.sequential_halving import run_sequential_halving, select_finalists
from fmc.policies import Continuous
from fmc.spec import ActionType
from fmc.storage.serialization import DeclaredState
from fmc.utils.types import Array
from fmc.utils.validation import InputError

_MIN_PARTIAL_GENERATION_DIVISOR = 16  # a last generation runs if a sixteenth of it is affordable
_HISTORY_LENGTH = 200
_MIN_GAIT_PERIOD = 5
_RECALLED_SEQUENCES = 4
_RECALLED_SEQUENCES_WITH_TERMINATION = 2
_UNPENALIZED_RETURN_OFFSET = 1e3


@dataclass(frozen=True)
class RolloutConfig:
    """The settings of `RolloutController`.

    Attributes:
        generation_count: The number of generations that the budget of one decision is sized for.
        halving_fraction: The fraction of the budget for sequential halving, if outcomes are random.
        max_depth_moves: The maximum default depth, in longest action repeats.
        segment_count: The segments that one mutation overwrites with a constant action.
        prefix_probability: The probability that a segment begins at the first step.
    """

    generation_count: int = 3
    halving_fraction: float = 0.4
    max_depth_moves: int = 20
    segment_count: int = 2
    prefix_probability: float = 0.3


class RolloutController(DeclaredState):
    """A `Controller` that improves the shifted best sequence of its last decision."""

    state_attributes: ClassVar[tuple[str, ...]] = ("_evaluator", "_best_sequence", "_history")
    swarm = None
    rollout_config = RolloutConfig()

    def __init__(self, config: ControllerConfig) -> None:
        self._config = config
        self._evaluator = SequenceEvaluator(config)
        self._best_sequence: Array | None = None
        # The observations and actions of the latest decisions, for an articulated body.
        self._history: deque[tuple[Array, Array]] = deque(maxlen=_HISTORY_LENGTH)

    def select_action(self, decision: Decision) -> ActionChoice:
        self._best_sequence = self._optimize_sequence(decision)
        if self._evaluator.outlier_penalty is not None:
            self._history.append((decision.root.observations[0], self._best_sequence[0]))
        return ActionChoice(self._best_sequence[:1])

    def estimate_action_values(self, decision: Decision, actions: Array) -> Array:
        """Return the mean return of each first action, followed by the best sequence found."""
        controller = type(self)(self._config)  # leaves the warm start of `select_action` unchanged
        reserve = decision.budget.limit // 2
        decision.budget.limit -= reserve
        sequences = controller._optimize_sequence(decision)[None].repeat(len(actions), axis=0)
        decision.budget.limit += reserve
        sequences[:, 0] = actions
        return controller._evaluator.estimate_mean_returns(decision, sequences, 0)

    def _optimize_sequence(self, decision: Decision) -> Array:
        spec = self._config.spec
        settings = self.rollout_config
        budget = decision.budget
        restore_steps = self._config.count_restore_steps(decision.root.states)
        if self._config.depth is None:
            depth = decision.clip_depth(self._get_default_depth(budget.limit))
        else:
            depth = decision.clip_depth(min(self._config.depth, budget.limit - restore_steps))
        rollout_cost = depth + restore_steps
        if rollout_cost > budget.limit:
            raise InputError(
                f"Restoring this state by replay takes {restore_steps:,} steps, so a budget "
                f"of {budget.limit:,} allows no search. Raise it, or pass save= and restore=."
            )
        reserve = settings.halving_fraction * budget.limit if spec.stochastic else 0
        size = max(int((budget.limit - reserve) / rollout_cost / settings.generation_count), 1)
        if spec.action_type is ActionType.POLICY_DEFINED:  # only the policy knows the legal actions
            population = self._create_population(decision, settings.generation_count * size, depth)
        else:
            population = self._create_population(decision, size, depth)
            population = self._refine_population(decision, population, size, reserve)
        ranked = population.actions[np.argsort(-population.returns, kind="stable")]
        if not spec.stochastic:
            return ranked[0]
        return run_sequential_halving(self._evaluator, decision, select_finalists(ranked, spec))

    def _create_population(self, decision: Decision, size: int, depth: int) -> EvaluatedSequences:
        evaluator = self._evaluator
        penalty = evaluator.outlier_penalty
        if self._best_sequence is None:
            visited: list[Array] = []
            population = evaluator.sample_sequences(decision, size, depth, visited)
            if penalty is None:
                return population
            penalty.update_statistics(np.concatenate(visited))
            # These returns predate the penalty, so they rank below all later ones.
            return population._replace(returns=population.returns - _UNPENALIZED_RETURN_OFFSET)
        if self._config.spec.action_type is ActionType.POLICY_DEFINED:
            population = evaluator.sample_sequences(decision, size, depth)
        else:
            recalled = self._recall_sequences(decision.root.observations[0], depth)
            warm_start = np.array([shift_sequence(self._best_sequence, depth), *recalled])
            population = evaluator.evaluate_sequences(decision, warm_start)
            if self._config.options.policy is not None:
                sampled = evaluator.sample_sequences(decision, size, depth)
                population = population.extend_with(sampled) if len(sampled.actions) else population
        if penalty is not None:
            penalty.update_statistics(decision.root.observations)
        return population

    def _recall_sequences(self, observation: Array, depth: int) -> list[Array]:
        """Return the actions that followed the most similar earlier states, which finds a gait."""
        if len(self._history) <= _MIN_GAIT_PERIOD:
            return []
        observations, actions = map(np.array, zip(*self._history, strict=True))
        z = (observations - observation) / (observations.std(axis=0) + 1e-9)
        order = np.argsort((z**2).sum(axis=1)[:-_MIN_GAIT_PERIOD])
        can_terminate = self._evaluator.can_terminate
        count = _RECALLED_SEQUENCES_WITH_TERMINATION if can_terminate else _RECALLED_SEQUENCES
        return [np.resize(actions[start:], (depth, *actions.shape[1:])) for start in order[:count]]

    def _get_default_depth(self, budget: int) -> float:
        _, longest_repeat = self._config.spec.action_repeat_range
        return min(np.sqrt(budget), self.rollout_config.max_depth_moves * longest_repeat)

    def _refine_population(
        self, decision: Decision, population: EvaluatedSequences, size: int, reserve: float
    ) -> EvaluatedSequences:
        budget = decision.budget
        depth = population.actions.shape[1]
        min_count = 1 + size // _MIN_PARTIAL_GENERATION_DIVISOR
        self._start_refinement(population)
        while budget.remaining - reserve >= min_count * self._evaluator.get_rollout_cost(
            decision, depth
        ):
            previously_spent = budget.spent
            sequences = self._sample_generation(population, size)
            generation = self._evaluator.evaluate_sequences(decision, sequences, reserve)
            if budget.spent == previously_spent:  # the deadline has passed
                break
            population = population.extend_with(generation)
            self._update_distribution(population, size)
        return population

    def _start_refinement(self, population: EvaluatedSequences) -> None:
        """Initialize the sampling distribution. Mutation has none."""

    def _update_distribution(self, population: EvaluatedSequences, size: int) -> None:
        """Fit the sampling distribution to `population`. Mutation has none."""

    def _sample_generation(self, population: EvaluatedSequences, size: int) -> Array:
        """Return `size` mutations of the best sequence, biased toward short and early segments."""
        rng = self._config.rng
        settings = self.rollout_config
        sequences = population.get_best()
        steps = np.arange(len(sequences))
        for _ in range(settings.segment_count):
            starts = (len(steps) * rng.random((size, 1)) ** 2).astype(int)
            starts[rng.random((size, 1)) >= 1 - settings.prefix_probability] = 0
            lengths = 1 + (len(steps) / 2 * rng.random((size, 1)) ** 2).astype(int)
            mask = (steps >= starts) & (steps < starts + lengths)
            actions = self._sample_actions(size)
            mask = mask.reshape(mask.shape + (1,) * (actions.ndim - 1))
            sequences = np.where(mask, actions[:, None], sequences)
        return sequences

    def _sample_actions(self, count: int) -> Array:
        config = self._config
        if config.spec.action_type is ActionType.VECTOR:
            return create_vector_sampler(config).sample(count, config.rng)
        return config.spec.first_action + config.rng.integers(config.spec.action_count, size=count)


def create_vector_sampler(config: ControllerConfig) -> Continuous:
    """Return the uniform policy, whose bounds are finite even where the space's are not."""
    space = config.environment.action_space
    return Continuous(space.low, space.high, config.spec.integer_mask)


def shift_sequence(sequence: Array, depth: int) -> Array:
    """Drop the first action, and repeat the last up to the length `depth`."""
    return sequence[np.minimum(np.arange(1, depth + 1), len(sequence) - 1)]
