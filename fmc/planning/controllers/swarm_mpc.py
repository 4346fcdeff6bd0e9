"""Model predictive control in a deterministic simulator, by one swarm search that is kept.

No move is simulated twice. Each decision advances the swarm by about one step, so the population
can be as large as the whole budget, while the chosen action starts a far longer path.
"""

import math
from dataclasses import replace

import numpy as np

from fmc.budget import UNLIMITED, SimulationBudget
from fmc.planning.controllers.protocol import ActionChoice, ControllerConfig, Decision
from fmc.planning.controllers.textbook_fmc import estimate_best_returns
from fmc.planning.swarm_search.config import SwarmSearchConfig
from fmc.planning.swarm_search.population_size import MAX_POPULATION_SIZE, PopulationSizeSchedule
from fmc.planning.swarm_search.search import SwarmSearch
from fmc.policies import Repeated
from fmc.swarm import Move, Swarm
from fmc.utils.types import Array
from fmc.walkers import Transition, Walkers

_SEARCH_CONFIG = SwarmSearchConfig(go_explore=False)  # the real episode cannot wait for it
_DEFAULT_DEPTH_MOVES = 30
_MIN_DEFAULT_DEPTH = 60
_MAX_DEPTH_FACTOR = 4  # the swarm pauses at this multiple of the depth
_MIN_MOVES_PER_DECISION = 4  # limits the action repeat at small budgets
_BATCHES_PER_DEADLINE = 16
_MAX_CAUTIOUS_REPEAT = 2
_RETRY_COST_DIVISOR = 10  # of the budget of one decision
_URGENT_DEPTH_DIVISOR = 5
_MAX_EXTRA_STEPS_PER_DECISION = 3


class LookaheadSchedule(PopulationSizeSchedule):
    """A small population until the search is `depth` steps ahead, and a large one from then on.

    Attributes:
        decision_budget: The simulator steps for each decision.
        depth: The intended lead over the real episode.
        current_time: The step of the real episode.
    """

    def __init__(
        self, decision_budget: int, depth: int, fixed_size: int | None, action_repeat: int
    ) -> None:
        super().__init__(UNLIMITED, None, fixed_size, action_repeat)
        self.decision_budget = decision_budget
        self.depth = depth
        self.current_time = 0
        self.move_cost = action_repeat * decision_budget / _RETRY_COST_DIVISOR

    def compute_size(
        self, remaining: int, time: int, max_useful_size: int | None, must_finish: bool
    ) -> int:
        if self.fixed_size is not None:
            self.target_size = self.fixed_size
            return self.fixed_size
        self.target_size = self.decision_budget
        lead = time - self.current_time
        # A small population finds poor paths, so it advances fast only over the first steps.
        steps_per_decision = max(
            self.depth / _URGENT_DEPTH_DIVISOR - lead,
            1 + _MAX_EXTRA_STEPS_PER_DECISION * max(1 - lead / self.depth, 0),
        )
        # One move may take several decisions, but must be complete before the episode needs it.
        max_timely_size = self.decision_budget * max(1, lead / 2) / self._longest_repeat
        size = min(self.decision_budget / steps_per_decision, max_timely_size, MAX_POPULATION_SIZE)
        return max(2, int(min(size, max_useful_size or math.inf)))

    def schedule_retry(self, simulated: int, end_time: int) -> float:
        return (self.current_time + end_time) / 2  # the episode would overtake an earlier retry


class SwarmMpcController:
    """A `Controller` that keeps its search for as long as each action has its predicted result."""

    def __init__(self, config: ControllerConfig) -> None:
        self._config = config
        self._lookahead: Lookahead | None = None

    @property
    def swarm(self) -> Swarm | None:
        return None if self._lookahead is None else self._lookahead.search.swarm

    def select_action(self, decision: Decision) -> ActionChoice:
        if self._lookahead is None or decision.previous_reward is None:
            self._lookahead = Lookahead(self._config, decision)
        else:
            self._lookahead.record_reward(decision.previous_reward)
        return ActionChoice(self._lookahead.select_action(decision))

    def estimate_action_values(self, decision: Decision, actions: Array) -> Array:
        return estimate_best_returns(self._config, decision, actions)


class Lookahead:
    """A swarm search whose root follows the real episode, from the state of `decision` on."""

    def __init__(self, config: ControllerConfig, decision: Decision) -> None:
        repeat = config.spec.mean_action_repeat
        depth = config.depth or max(_DEFAULT_DEPTH_MOVES * repeat, _MIN_DEFAULT_DEPTH)
        self._config = config
        self._schedule = LookaheadSchedule(
            decision.budget.limit, depth, config.options.n_walkers, repeat
        )
        self.search = SwarmSearch(
            config.environment,
            config.spec,
            UNLIMITED,
            decision.remaining_steps,
            config.rng,
            config.options,
            _SEARCH_CONFIG,
            start=decision.root,
            schedule=self._schedule,
        )
        if decision.has_mispredicted:  # prefer paths that tolerate errors and can be corrected
            self.search.strategy.reference_observation = config.environment.reset().observations
            policy = self.search.swarm.policy
            if isinstance(policy, Repeated) and policy.shortest == 1:
                policy.longest = min(policy.longest, _MAX_CAUTIOUS_REPEAT)
        # A move of the swarm that the budget has interrupted, and the outcomes of its batches.
        self._pending_move: Move | None = None
        self._pending_outcomes: list[Transition] = []
        self._action: Array | None = None
        self._remaining_repeats = 0
        self._cum_rewards = self.search.swarm.start.cum_rewards

    def record_reward(self, reward: Array) -> None:
        self._cum_rewards = self._cum_rewards + np.nan_to_num(reward)

    def select_action(self, decision: Decision) -> Array:
        """Return the next action as a batch of one. The last one has led to `decision.root`."""
        self._schedule.decision_budget = decision.budget.limit
        if self._action is not None and not self._remaining_repeats:
            self._update_start(decision.root)
        self._advance_search(decision.budget)
        if self._action is None or not self._remaining_repeats:
            self._action = self._commit_move()
        self._remaining_repeats -= 1
        self._schedule.current_time += 1
        return self._action

    def _advance_search(self, budget: SimulationBudget) -> None:
        swarm = self.search.swarm
        max_time = self._schedule.current_time + _MAX_DEPTH_FACTOR * self._schedule.depth
        while budget.remaining > 0 and swarm.walkers.times.min() < max_time:
            self._pending_move = self._pending_move or self._propose_move(budget)
            move = self._pending_move
            if move is None:
                return
            start = sum(len(outcome.states) for outcome in self._pending_outcomes)
            batch_budget = budget.remaining
            if budget.deadline < math.inf:  # small batches, so that the clock is read often
                portion = max(budget.limit // _BATCHES_PER_DEADLINE, move.repeats[start])
                batch_budget = min(batch_budget, portion)
            stop = start + np.cumsum(move.repeats[start:]).searchsorted(batch_budget, "right")
            if stop == start:
                return
            batch = Move._make(column[start:stop] for column in move)
            self._pending_outcomes.append(self._config.simulate_move(budget, batch))
            if stop == len(move.repeats):
                columns = zip(*self._pending_outcomes, strict=True)
                self._absorb_move(move, Transition._make(map(np.concatenate, columns)))
                self._pending_move = None
                self._pending_outcomes = []

    def _propose_move(self, budget: SimulationBudget) -> Move | None:
        swarm = self.search.swarm
        reachable_mask = self.search.get_reachable_mask(swarm.walkers)
        if reachable_mask.any():
            swarm.retain_walkers(reachable_mask)
        move = self.search.propose()
        if move is not None:
            max_repeat = max(budget.limit // _MIN_MOVES_PER_DECISION, 1)
            np.minimum(move.repeats, max_repeat, out=move.repeats)
        return move

    def _absorb_move(self, move: Move, outcome: Transition) -> None:
        """Finish the cycle for the walkers on the branch that the real episode has taken."""
        swarm = self.search.swarm
        reachable_mask = self.search.get_reachable_mask(swarm.walkers)
        move_mask = reachable_mask[~swarm.walkers.done]
        if not move_mask.any():
            swarm.restart(swarm.start)
            return
        swarm.retain_walkers(reachable_mask)
        self.search.absorb(
            Move._make(column[move_mask] for column in move),
            Transition._make(np.asarray(column)[move_mask] for column in outcome),
        )

    def _commit_move(self) -> Array:
        """Choose the first move toward the best walker, and make its node the root."""
        search = self.search
        swarm = search.swarm
        start = swarm.start
        finished = search.backtracking.finished
        candidates = swarm.walkers if finished is None else Walkers.join([swarm.walkers, finished])
        eligible_mask = search.get_reachable_mask(candidates) & (candidates.nodes != start.nodes[0])
        if search.trend.has_only_costs and finished:  # a shorter path has merely paid less so far
            eligible_mask &= candidates.times >= finished.times[0]
        if eligible_mask.any():
            candidates = candidates.where(eligible_mask)
            survival_times = np.where(candidates.running, candidates.times, 0)
            best = np.lexsort((survival_times, self._config.estimate_returns(candidates)))[-1]
            node = swarm.tree.trace_lineage(candidates.nodes[best])[1:2]
        else:  # every path has failed, or the budget is tiny
            node = swarm.extend_start(swarm.policy(start, swarm.rng)[0])
        action = swarm.tree.actions[node]
        steps = swarm.tree.steps[node]
        self._remaining_repeats = int(steps[0])
        # The node's state is unknown until the episode reaches it, so it is marked as done.
        search.commit_start(
            replace(
                start, times=start.times + steps, nodes=node, actions=action, done=np.ones(1, bool)
            )
        )
        return action

    def _update_start(self, root: Transition) -> None:
        """Give the root node its state, now that the real episode has reached it."""
        swarm = self.search.swarm
        current = Walkers.at(root._replace(rewards=self._cum_rewards))
        swarm.set_start(
            replace(current, times=swarm.start.times, nodes=swarm.start.nodes, actions=self._action)
        )
        active_mask = self.search.get_reachable_mask(swarm.walkers) & swarm.walkers.running
        if self._pending_move is None and not active_mask.any():
            swarm.restart(swarm.start)
