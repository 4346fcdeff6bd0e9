"""The transitions on which a `LearnedPosterior` is trained."""

from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Discrete

from fmc.learn.meta_rl.adapter import Adapter
from fmc.learn.meta_rl.context import Context
from fmc.learn.meta_rl.family import Family, RewardFunction, Task
from fmc.learn.meta_rl.posteriors import GridPosterior
from fmc.policies import Continuous
from fmc.replay import replay
from fmc.utils.types import Array

EPISODES_PER_TASK = 24
MAX_CONTEXT_SIZE = 24
TARGETS_PER_TASK = 48
_CONTEXT_CANDIDATE_COUNT = 4 * MAX_CONTEXT_SIZE


class DecoderTargets(NamedTuple):
    """Regression data with leading axes `(tasks, TARGETS_PER_TASK)`.

    The last axis of `rewards` holds the planning reward and the observed reward.
    """

    states: Array
    actions: Array
    rewards: Array


class TransitionBuffer:
    """Perturbed copies of one planned episode per task, with rewards relabeled on sampling.

    The copies of an episode range from unperturbed to entirely random.

    Attributes:
        states: `(transitions, state_size)`, ordered by task, episode and step.
        actions: `(transitions, *action_shape)`, the action that led to each state.
    """

    def __init__(self, family: Family, tasks: Array, rng: np.random.Generator) -> None:
        self._family = family
        self._tasks = tasks
        self._rng = rng
        self._transitions_per_task = EPISODES_PER_TASK * family.horizon

        actions = _plan_episodes(family, tasks, rng).repeat(EPISODES_PER_TASK, axis=0)
        # Each copy repeats a single random action, so its perturbations accumulate.
        self._random_actions = _sample_actions(family, len(actions), rng)
        probabilities = np.tile(np.linspace(0, 1, EPISODES_PER_TASK) ** 2, len(tasks))
        steps, episodes = np.nonzero(rng.random((family.horizon, len(actions))) < probabilities)
        actions[episodes, steps] = self._random_actions[episodes]

        self.states = _replay_episodes(family, actions).reshape(-1, len(family.start))
        self.actions = actions.reshape(-1, *actions.shape[2:])

    def sample_contexts(self, task_indices: Array) -> tuple[Context, Array]:
        """Sample `MAX_CONTEXT_SIZE` transitions per task, preferring nonzero rewards.

        Returns:
            A context with a leading task axis, and a `(tasks, MAX_CONTEXT_SIZE)` mask that selects
            a log-uniformly distributed number of its transitions with nonzero reward.
        """
        task_count = len(task_indices)
        states, actions = self._sample_transitions(task_indices, _CONTEXT_CANDIDATE_COUNT)
        rewards = self._compute_rewards(self._family.reward, task_indices, states, actions)
        sort_keys = self._rng.random(rewards.shape)
        sort_keys[rewards == 0] += 1
        selection = (np.arange(task_count)[:, None], np.argsort(sort_keys)[:, :MAX_CONTEXT_SIZE])
        context = Context(states[selection], actions[selection], rewards[selection])
        context_sizes = np.round(MAX_CONTEXT_SIZE ** self._rng.random((task_count, 1)))
        return context, (np.arange(MAX_CONTEXT_SIZE) < context_sizes) & (context.rewards != 0)

    def sample_targets(self, task_indices: Array) -> DecoderTargets:
        """Sample `TARGETS_PER_TASK` states and actions per task, with their rewards."""
        states, _ = self._sample_transitions(task_indices, TARGETS_PER_TASK)
        # Planned actions would reveal the task to the decoder, so these are sampled independently.
        actions = self._rng.choice(self._random_actions, states.shape[:2])
        rewards = [
            self._compute_rewards(reward_function, task_indices, states, actions)
            for reward_function in (self._family.planning_reward, self._family.reward)
        ]
        return DecoderTargets(states, actions, np.stack(rewards, axis=2))

    def _sample_transitions(self, task_indices: Array, count: int) -> tuple[Array, Array]:
        """Sample `count` states and actions per task: half from its episodes, half from all."""
        source_tasks = self._rng.integers(len(self._tasks), size=(len(task_indices), count))
        source_tasks[:, ::2] = task_indices[:, None]
        offsets = self._rng.integers(self._transitions_per_task, size=source_tasks.shape)
        rows = source_tasks * self._transitions_per_task + offsets
        return self.states[rows], self.actions[rows]

    def _compute_rewards(
        self, reward_function: RewardFunction, task_indices: Array, states: Array, actions: Array
    ) -> Array:
        tasks = self._tasks[task_indices].repeat(states.shape[1], axis=0)
        rewards = reward_function(tasks, np.concatenate(states), np.concatenate(actions))
        return np.reshape(rewards, states.shape[:2])


def _plan_episodes(family: Family, tasks: Array, rng: np.random.Generator) -> Array:
    """Return `(tasks, horizon, *action_shape)` actions, planned with knowledge of the task."""
    adapter = Adapter(GridPosterior(family), prior_episodes=len(tasks), rng=rng)
    results = [adapter.play(Task(family, task), guess=task) for task in tasks]
    return np.array([result.transitions.actions for result in results])


def _sample_actions(family: Family, count: int, rng: np.random.Generator) -> Array:
    space = family.actions
    if isinstance(space, Discrete):
        return space.start + rng.integers(space.n, size=count)
    finite_bounds = Continuous(space.low, space.high)
    return rng.uniform(finite_bounds.low, finite_bounds.high, (count, *space.shape))


def _replay_episodes(family: Family, actions: Array) -> Array:
    """Return the `(episodes, horizon, state_size)` states that follow a batch of action lists."""

    def move_batch(states: Array, step_actions: Array) -> tuple[Array, float, bool]:
        return family.move(states.copy(), step_actions), 0.0, False

    initial_states = np.tile(family.start, (len(actions), 1))
    steps = replay(move_batch, initial_states, actions.swapaxes(0, 1))
    return np.stack([step.state for step in steps], axis=1)
