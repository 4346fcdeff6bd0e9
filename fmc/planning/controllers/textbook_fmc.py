"""Fractal Monte Carlo as published (Hernández Cerezo and Duran Ballester, 2018).

Each decision grows a new swarm from the current state, and its survivors vote on the first action.
"""

from collections import Counter

import numpy as np

from fmc.planning.controllers.protocol import ActionChoice, ControllerConfig, Decision
from fmc.planning.controllers.sequence_evaluator import SequenceEvaluator
from fmc.swarm import Swarm
from fmc.utils.types import Array
from fmc.walkers import Transition


class TextbookFmcController:
    """A `Controller` that returns the most common first action, or the mean for real actions."""

    def __init__(self, config: ControllerConfig) -> None:
        self._config = config
        self.swarm: Swarm | None = None

    def select_action(self, decision: Decision) -> ActionChoice:
        swarm, _ = self._grow_root_swarm(decision, decision.budget.limit)
        first_nodes = [swarm.tree.trace_lineage(node)[1] for node in swarm.walkers.nodes]
        first_actions = swarm.tree.actions[first_nodes]
        if first_actions.dtype.kind != "f":
            votes = [repr(action) for action in first_actions]  # actions may be unhashable
            [(winner, _)] = Counter(votes).most_common(1)
            return ActionChoice(first_actions[[votes.index(winner)]])
        mean = first_actions.mean(axis=0)
        integer_mask = self._config.spec.integer_mask
        if integer_mask is not None:
            mean = np.where(integer_mask, np.rint(mean), mean)
        return ActionChoice(mean[None])

    def estimate_action_values(self, decision: Decision, actions: Array) -> Array:
        if not self._config.spec.stochastic:
            return estimate_best_returns(self._config, decision, actions)
        # The best return of a swarm is an overestimate in a stochastic simulator. The swarm
        # therefore only chooses the later actions, and rollouts estimate the mean returns.
        swarm, depth = self._grow_root_swarm(decision, max(decision.budget.limit // 2, 1))
        best = self._config.estimate_returns(swarm.walkers).argmax()
        path = swarm.tree.trace_path(swarm.walkers.nodes[best]).actions
        sequence = path[np.minimum(np.arange(depth), len(path) - 1)]
        sequences = sequence[None].repeat(len(actions), axis=0)
        sequences[:, 0] = actions
        return SequenceEvaluator(self._config).estimate_mean_returns(decision, sequences, 0)

    def _grow_root_swarm(self, decision: Decision, budget: int) -> tuple[Swarm, int]:
        """Return a swarm that has spent up to `budget` steps from the root, and its depth."""
        config = self._config
        n_walkers = config.options.n_walkers
        default_depth = np.sqrt(budget) if n_walkers is None else budget // n_walkers
        depth = min(decision.clip_depth(config.depth or default_depth), budget)
        self.swarm, _ = grow_swarm(config, decision, decision.root, budget, depth, elite=False)
        return self.swarm, depth


def grow_swarm(
    config: ControllerConfig,
    decision: Decision,
    root: Transition,
    budget: int,
    depth: int,
    elite: bool,
) -> tuple[Swarm, float]:
    """Run a new swarm from `root` for up to `depth` steps, on `budget` steps of the decision's.

    Returns:
        The swarm, and the best return among the walkers that reached the depth or an ending.
    """
    n_walkers = min(config.options.n_walkers or max(budget // depth, 1), budget)
    swarm = Swarm(
        config.environment,
        n_walkers,
        elite=elite,
        start=root,
        horizon=min(depth, budget // n_walkers),
        spec=config.spec,
        rng=config.rng,
        **config.options.get_scoring_arguments(),
    )
    swarm.policy = config.options.resolve_policy(lambda: swarm.policy)
    best_return = -np.inf
    while swarm.walkers.running.any():
        # A user's selection rule may enlarge the population beyond what the budget was sized for.
        if len(swarm.walkers) > min(decision.budget.remaining, budget - swarm.simulated):
            break
        move = swarm.propose()
        move.repeats[:] = 1
        swarm.absorb(move, config.simulate_move(decision.budget, move))
        returns = config.estimate_returns(swarm.moved)
        best_return = returns[swarm.moved.done].max(initial=best_return)
    return swarm, best_return if best_return > -np.inf else swarm.best_score


def estimate_best_returns(config: ControllerConfig, decision: Decision, actions: Array) -> Array:
    """Return the best return that a swarm finds after each action, at equal budgets and depths."""
    swarm_budget = decision.budget.limit // len(actions) - 1
    depth = decision.clip_depth(config.depth or 2 * np.sqrt(max(swarm_budget, 0))) - 1
    returns = np.full(len(actions), np.nan)
    for index in range(min(len(actions), decision.budget.limit)):
        outcome = config.simulate_step(decision.budget, decision.root.states, actions[[index]])
        returns[index] = outcome.rewards.flat[0]
        if 0 < depth <= swarm_budget and not outcome.done[0] and np.isfinite(returns[index]):
            root = outcome._replace(dead=None)
            _, returns[index] = grow_swarm(config, decision, root, swarm_budget, depth, elite=True)
    return returns
