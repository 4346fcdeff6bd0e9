"""Finite-horizon value iteration on a tabular model that a swarm samples.

Cloning favors lucky walkers, so their rewards overestimate an action's value. Here the swarm only
decides where to sample, and the values come from the means of all the sampled transitions.
"""

from dataclasses import dataclass

import numpy as np

from fmc import kernels
from fmc.critics import Novelty
from fmc.planning.controllers.protocol import ActionChoice, ControllerConfig, Decision
from fmc.storage.serialization import DeclaredState
from fmc.swarm import Swarm
from fmc.utils.types import Array
from fmc.walkers import Transition

_TERMINAL_INDEX = -1
_FAULT_REWARD = -1e9
_UNOBSERVED_KEY_RANGE = 2**40


@dataclass(frozen=True)
class ValueIterationConfig:
    """The settings of `ValueIterationController`.

    Attributes:
        discount: Just below 1, so that an earlier reward is preferred.
        default_depth: The horizon of the value iteration, unless the user gives a depth.
        max_transitions: The model is cleared when it has more distinct transitions.
        reward_exponent: The default α of the sampling swarm.
        reset_interval: Every k cycles, 1/k of the walkers return to the root.
    """

    discount: float = 0.999
    default_depth: int = 100
    max_transitions: int = 50_000
    reward_exponent: float = 0.5
    reset_interval: int = 4


class TabularModel(DeclaredState):
    """The counts and reward sums of transitions between states, which observations identify."""

    state_attributes = ("_state_indices", "_transitions")

    def __init__(self) -> None:
        self._state_indices: dict[int, int] = {}  # by the hash of the observation
        # The count and the reward sum, by state, action and next state.
        self._transitions: dict[tuple[int, int, int], list[float]] = {}

    def __len__(self) -> int:
        return len(self._transitions)

    def get_state_indices(self, observations: Array) -> list[int]:
        """Return the index of each observation's state, adding those that are new."""
        keys = kernels.hash_rows(observations.astype(float)).tolist()
        return [self._state_indices.setdefault(key, len(self._state_indices)) for key in keys]

    def add_transitions(self, observations: Array, actions: Array, outcome: Transition) -> None:
        """Record the `outcome` of `actions`, which count from 0, after `observations`."""
        is_terminal = outcome.dead | np.isnan(outcome.rewards)
        targets = np.where(
            is_terminal, _TERMINAL_INDEX, self.get_state_indices(outcome.observations)
        )
        sources = self.get_state_indices(observations)
        rewards = np.nan_to_num(outcome.rewards, nan=_FAULT_REWARD)
        keys = zip(sources, actions.tolist(), targets.tolist(), strict=True)
        for key, reward in zip(keys, rewards.tolist(), strict=True):
            totals = self._transitions.setdefault(key, [0, 0.0])
            totals[0] += 1
            totals[1] += reward

    def compute_action_values(self, action_count: int, depth: int, discount: float) -> Array:
        """Return `(states, action_count)` values over `depth` steps, NaN where untried."""
        state_count = len(self._state_indices)
        pair_count = state_count * action_count
        sources, actions, targets = np.array(list(self._transitions)).T
        counts, reward_sums = np.array(list(self._transitions.values())).T
        pairs = sources * action_count + actions
        pair_visits = np.bincount(pairs, counts, pair_count)
        mean_rewards = np.bincount(pairs, reward_sums / pair_visits[pairs], pair_count)
        mean_rewards[pair_visits == 0] = -np.inf
        weights = discount * counts / pair_visits[pairs]
        # A state with no tried action is assumed to pay the median cost of a step, if there is one.
        default_reward = min(float(np.median(reward_sums / counts)), 0)
        values = np.zeros(state_count + 1)  # the last is the terminal state's
        for step in range(1, depth + 1):
            future_values = np.bincount(pairs, weights * values[targets], pair_count)
            action_values = (mean_rewards + future_values).reshape(-1, action_count)
            best_values = action_values.max(axis=1)
            values[:-1] = np.where(best_values > -np.inf, best_values, default_reward * step)
        return np.where(action_values > -np.inf, action_values, np.nan)


class ValueIterationController(DeclaredState):
    """A `Controller` for discrete actions and observations that identify the state."""

    state_attributes = ("_model", "_novelty")
    settings = ValueIterationConfig()

    def __init__(self, config: ControllerConfig) -> None:
        self.swarm: Swarm | None = None
        self._config = config
        self._model = TabularModel()
        self._novelty = Novelty()

    def select_action(self, decision: Decision) -> ActionChoice:
        values, first_actions, outcome = self._estimate_root_values(decision)
        action = np.array([np.nanargmax(values) + self._config.spec.first_action])
        mask = first_actions == action
        return ActionChoice(
            action, Transition._make(np.asarray(column)[mask] for column in outcome)
        )

    def estimate_action_values(self, decision: Decision, actions: Array) -> Array:
        values, _, _ = self._estimate_root_values(decision)
        return values[actions - self._config.spec.first_action]

    def _estimate_root_values(self, decision: Decision) -> tuple[Array, Array, Transition]:
        """Return the root's action values, and the actions and outcome of the first move."""
        config = self._config
        settings = self.settings
        budget = decision.budget
        if len(self._model) > settings.max_transitions:
            self._model = TabularModel()
        root = decision.root
        if not decision.is_observed:  # a random key makes it a state of its own
            key = config.rng.integers(_UNOBSERVED_KEY_RANGE)
            root = root._replace(observations=root.observations * 0 + key)
        depth = decision.clip_depth(config.depth or settings.default_depth)
        size = max(min(config.options.n_walkers or int(np.sqrt(budget.limit)) * 2, budget.limit), 1)
        swarm = Swarm(
            config.environment,
            size,
            elite=False,
            start=root,
            horizon=depth,
            ancestry=False,
            spec=config.spec,
            rng=config.rng,
            **config.options.get_scoring_arguments(settings.reward_exponent),
        )
        self.swarm = swarm
        first_actions, first_outcome = self._sample_transitions(decision, swarm, size)
        while budget.remaining > 0:
            self._sample_transitions(decision, swarm, size)
        values = self._model.compute_action_values(
            config.spec.action_count, depth, settings.discount
        )
        [root_index] = self._model.get_state_indices(root.observations)
        return values[root_index], first_actions, first_outcome

    def _sample_transitions(
        self, decision: Decision, swarm: Swarm, size: int
    ) -> tuple[Array, Transition]:
        """Run one cycle of the swarm, and add its transitions to the model."""
        interval = self.settings.reset_interval
        has_ended = not swarm.walkers.running.all()
        if has_ended or swarm.n_steps % interval == 0:
            swarm.resize(size)
            reset_count = size if has_ended else size // interval
            swarm.replace_walkers(np.arange(reset_count), swarm.start.take([0] * reset_count))
        swarm.resize(min(size, max(decision.budget.remaining, 1)))
        observations = swarm.walkers.observations
        move = swarm.propose()
        outcome = self._config.simulate_move(decision.budget, move)
        actions = move.actions - self._config.spec.first_action
        self._model.add_transitions(observations, actions, outcome)
        moved = swarm.apply_move(move, outcome)
        swarm.apply_selection(swarm.score_candidates(self._novelty(moved)))
        return move.actions, outcome
