"""An episode search made of one decision of a controller after another."""

from collections.abc import Generator, Sequence
from time import perf_counter

import numpy as np

from fmc.budget import SimulationBudget
from fmc.planning.controllers.protocol import (
    MAX_DECISION_BUDGET,
    Controller,
    ControllerConfig,
    Decision,
)
from fmc.planning.episode_search import PackedState, Progress, SearchResult
from fmc.replay import replay_moves
from fmc.storage.serialization import DeclaredState, Decoder, Encoder, validate_keys
from fmc.swarm_state import CheckpointMismatchError, get_supplied_objects
from fmc.tree import Path
from fmc.utils.types import Array
from fmc.walkers import Transition


class RecedingHorizonSearch(DeclaredState):
    """An `EpisodeSearch` that divides `budget` evenly among the remaining steps of `horizon`."""

    state_attributes = (
        "_rng",
        "_parts",
        "_controller",
        "_budget",
        "_actions",
        "_score",
        "_has_ended",
    )

    def __init__(
        self, controller: Controller, config: ControllerConfig, budget: int, horizon: int
    ) -> None:
        self._config = config
        self._horizon = horizon
        self._rng = config.rng
        self._parts = config.options.get_parts()
        self._controller = controller
        self._budget = SimulationBudget(budget)
        self._actions: list[Array] = []  # a batch of one for each step
        self._root: Transition = config.environment.reset()
        self._score = float(self._root.rewards[0])
        self._has_ended = False

    def __iter__(self) -> Generator[Progress]:
        start_time = perf_counter()
        budget = self._budget
        while not self._has_ended and len(self._actions) < self._horizon:
            if not self._play_step():
                return
            yield Progress(
                score=self._score,
                played=len(self._actions),
                simulated=budget.spent,
                share=budget.spent / budget.limit,
                seconds=perf_counter() - start_time,
                swarm=None,
            )

    def get_result(self) -> SearchResult:
        return SearchResult(
            self._score,
            self._get_path(),
            self._budget.spent,
            self._budget.faults,
            unfinished=not self._has_ended and len(self._actions) < self._horizon,
        )

    def pack_states(self) -> list[PackedState]:
        encoder = Encoder(get_supplied_objects(self._config.environment, self._config.spec))
        return [({"state": encoder.encode(self, "search")}, encoder.get_block())]

    def unpack_states(self, states: Sequence[PackedState]) -> None:
        [(header, block)] = states
        validate_keys(header, ["state"], "the search")
        Decoder(block).decode(header["state"], self, "search")
        actions, repeats, _ = self._get_path()
        score = self._root.rewards
        for step in replay_moves(self._config.environment, self._root, actions, repeats):
            self._root = step.state
            score = step.score
        if not np.isclose(score[0], self._score):
            raise CheckpointMismatchError("its actions no longer earn the same score")

    def _play_step(self) -> bool:
        """Decide and apply one action. Return false if the budget or a NaN reward prevents that."""
        config = self._config
        root = self._root._replace(rewards=np.zeros(1), dead=None)
        remaining_steps = self._horizon - len(self._actions)
        step_cost = 1 + config.count_restore_steps(root.states)
        limit = min(self._budget.remaining // remaining_steps - step_cost, MAX_DECISION_BUDGET)
        if limit < step_cost:
            return False
        decision = Decision(root, remaining_steps, SimulationBudget(limit))
        action = self._controller.select_action(decision).action
        self._budget.charge_steps(decision.budget.spent, decision.budget.faults)
        outcome = config.simulate_step(self._budget, root.states, action)
        is_fault = bool(np.isnan(outcome.rewards[0]))
        self._has_ended = is_fault or bool(outcome.done[0])
        if not is_fault:
            self._actions.append(action)
            self._score += float(outcome.rewards[0])
            self._root = outcome
        return not is_fault

    def _get_path(self) -> Path:
        actions = np.concatenate(self._actions) if self._actions else np.empty(0)
        return Path(actions, np.ones(len(actions), int), from_start=True)
