"""Compare `fmc.plan` with gymcts on equal numbers of simulator calls, and score UCT on FrozenLake.

gymcts is credited with the best episode of any of its rollouts. The FrozenLake result compares
with `control.py lake`. Requires `pip install gymcts`.
"""

import argparse
import logging
import math
import random
import runpy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import gymnasium
import numpy as np
from gymcts.gymcts_agent import GymctsAgent
from gymcts.gymcts_env_abc import GymctsABC
from markdown_table import print_table

import fmc
from fmc.envs.registry import resolve_id
from fmc.envs.spaces import make_object_array

SAME_GAME = runpy.run_path(Path(__file__).parents[1] / "examples/same_game.py")
MAX_LEGAL_ACTIONS = 64  # the number of tiles in SameGame
LAKE_ACTION_COUNT = 4
LAKE_EPISODE_STEPS = 100
LAKE_BUDGET = 5000
UNVISITED_ACTION_BOUND = 9  # exceeds the upper confidence bound of every visited action


class Task(NamedTuple):
    """A deterministic task.

    Attributes:
        create_environment: Maps a seed to an `fmc.Environment`.
        horizon: The horizon of `fmc.plan`.
        simulations_per_step: The rollouts of gymcts for each action.
        return_scale: Divides the returns, because UCT's exploration constant expects order 1.
    """

    create_environment: Callable
    horizon: int | None
    simulations_per_step: int
    return_scale: float


def create_gym_environment(name, seed):
    return fmc.envs.Gym(gymnasium.make(resolve_id(name)), seed)


TASKS = {
    "SameGame": Task(SAME_GAME["create_simulator"], 32, 60, 200),
    "CartPole-v1": Task(partial(create_gym_environment, "CartPole-v1"), None, 5, 50),
    "Taxi": Task(partial(create_gym_environment, "Taxi"), None, 3, 200),
}


class EpisodeState(NamedTuple):
    """A batch of one simulator state, with the return so far."""

    states: np.ndarray
    score: float = 0.0
    is_done: bool = False


class GymctsAdapter(GymctsABC):
    """Adapts an `fmc.Environment` to gymcts, whose actions are indices into the legal actions.

    Attributes:
        call_count: The simulator calls so far.
        best_score: The highest return of any rollout.
    """

    def __init__(self, environment, seed, return_scale):
        self.action_space = environment.action_space or gymnasium.spaces.Discrete(MAX_LEGAL_ACTIONS)
        self.call_count = 0
        self.best_score = -math.inf
        self._environment = environment
        self._rng = random.Random(seed)
        self._return_scale = return_scale
        self._state = EpisodeState(environment.reset().states)

    def step(self, action_index):
        create_batch = make_object_array if self._environment.action_space is None else np.array
        actions = create_batch([self._get_legal_actions()[action_index]])
        transition = self._environment.step(self._state.states, actions, np.ones(1, int))
        reward = transition.rewards[0]
        is_done = bool(transition.done[0])
        self._state = EpisodeState(transition.states, self._state.score + reward, is_done)
        self.call_count += 1
        return None, reward, is_done, False, {}

    def get_state(self):
        return self._state

    def load_state(self, state):
        self._state = state

    def is_terminal(self):
        return self._state.is_done

    def get_valid_actions(self):
        return list(range(len(self._get_legal_actions())))

    def action_masks(self):
        return None

    def run_rollout(self):
        while not self.is_terminal():
            self.step(self._rng.choice(self.get_valid_actions()))
        self.best_score = max(self.best_score, self._state.score)
        return self._state.score / self._return_scale

    def _get_legal_actions(self):
        if self._environment.action_space is None:
            return self._environment.policy.legal(self._state.states[0])
        return range(self.action_space.n)


def compare_with_gymcts(task, seed):
    """Return the simulator calls of gymcts, its score, and the score of fmc on that budget."""
    random.seed(seed)  # gymcts draws from the global generator
    adapter = GymctsAdapter(task.create_environment(seed), seed, task.return_scale)
    GymctsAgent(
        adapter,
        clear_mcts_tree_after_step=False,
        number_of_simulations_per_step=task.simulations_per_step,
    ).solve()
    environment = task.create_environment(seed)
    episode = fmc.plan(environment, horizon=task.horizon, budget=adapter.call_count, rng=seed)
    return adapter.call_count, adapter.best_score, episode.score


@dataclass
class UctNode:
    """The statistics of each action after one history of actions and outcomes."""

    visit_counts: list[int] = field(default_factory=lambda: [0] * LAKE_ACTION_COUNT)
    return_sums: list[float] = field(default_factory=lambda: [0] * LAKE_ACTION_COUNT)

    def select_action(self, rng):
        """Return the action with the highest UCB1 bound. Unvisited actions go first, at random."""
        exploration = 2 * math.log(sum(self.visit_counts) + 1)
        bounds = [
            return_sum / count + math.sqrt(exploration / count)
            if count
            else UNVISITED_ACTION_BOUND + rng.random()
            for count, return_sum in zip(self.visit_counts, self.return_sums, strict=True)
        ]
        return bounds.index(max(bounds))


def run_uct_simulation(tree, transitions, state, max_steps, rng):
    """Descend `tree`, add one node, finish with a random rollout, and return the step count."""
    history = ()
    path = []
    is_in_tree = True
    is_done = False
    step_count = 0
    while not is_done and step_count < max_steps:
        action = rng.randrange(LAKE_ACTION_COUNT)
        if is_in_tree:
            is_in_tree = history in tree
            node = tree.setdefault(history, UctNode())
            action = node.select_action(rng)
            path.append((node, action))
        # On the slippery lake, the outcomes of an action are equally likely.
        _, state, reward, is_done = rng.choice(transitions[state][action])
        if is_in_tree:
            history = (*history, action, state)
        step_count += 1
    for node, action in path:
        node.visit_counts[action] += 1
        node.return_sums[action] += reward  # only the last step can have a reward
    return step_count


def run_uct_episode(seed):
    """Return the score of UCT with a node for each outcome. gymcts requires determinism."""
    env = gymnasium.make("FrozenLake-v1")
    state, _ = env.reset(seed=seed)
    rng = random.Random(seed)
    for remaining_steps in range(LAKE_EPISODE_STEPS, 0, -1):
        tree = {}
        call_count = 0
        while call_count < LAKE_BUDGET:
            call_count += run_uct_simulation(tree, env.unwrapped.P, state, remaining_steps, rng)
        root = tree[()]
        action = int(np.argmax(np.divide(root.return_sums, root.visit_counts)))
        state, reward, terminated, _, _ = env.step(action)
        if terminated:
            return reward
    return 0


def measure_task(name, seed_count):
    """Return the table row of one task, with means over the seeds."""
    results = [compare_with_gymcts(TASKS[name], seed) for seed in range(seed_count)]
    call_count, gymcts_score, fmc_score = np.mean(results, axis=0)
    return [name, round(call_count), f"{gymcts_score:.1f}", f"{fmc_score:.1f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="episodes per task (default: 5)")
    parser.add_argument("--lake-seeds", type=int, default=50, help="UCT episodes (default: 50)")
    options = parser.parse_args()
    logging.disable()
    rows = (measure_task(name, options.seeds) for name in TASKS)
    print_table(["Task", "Simulator calls", "gymcts", "fmc"], rows)
    success_rate = fmean(run_uct_episode(seed) for seed in range(options.lake_seeds))
    print(f"UCT reaches the goal of FrozenLake-v1 in {success_rate:.0%} of the episodes.")


if __name__ == "__main__":
    main()
