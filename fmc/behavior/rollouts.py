"""Rollouts from the start of an environment, of a planned path or of random actions."""

from typing import NamedTuple

import numpy as np

from fmc.budget import SimulationBudget
from fmc.envs import Gym
from fmc.planning.episode import Episode
from fmc.planning.episode_search import SearchResult
from fmc.planning.verification import create_episode, get_action_codec, verify_episode
from fmc.policies import Repeated, create_default_policy
from fmc.protocols import Environment
from fmc.replay import replay_moves
from fmc.spec import EnvironmentSpec, count_restore_steps
from fmc.swarm import Swarm
from fmc.tree import Path
from fmc.utils.types import Array
from fmc.utils.validation import InputError
from fmc.walkers import Transition, Walkers

NO_REPEAT = (1, 1)
"""The action repeat range that draws a new action at each step."""


class Rollout(NamedTuple):
    """A replayed path, its episode, and the `(steps, features)` observations after its steps."""

    path: Path
    episode: Episode
    observations: Array


class RolloutRunner:
    """Replays paths in one environment, and charges every simulated step to `budget`.

    Args:
        environment: The simulator.
        spec: Its description.
        horizon: The length of a random episode.
        budget: The counter of simulated steps.
        rng: Draws the random actions.
    """

    def __init__(
        self,
        environment: Environment,
        spec: EnvironmentSpec,
        horizon: int,
        budget: SimulationBudget,
        rng: np.random.Generator,
    ) -> None:
        self._environment = environment
        self._spec = spec
        self._horizon = horizon
        self._budget = budget
        self._rng = rng
        self._verified_episode: Episode | None = None

    def run_random_actions(self, repeat_range: tuple[int, int]) -> Rollout:
        """Play uniformly random actions, each for a number of steps within `repeat_range`."""
        if self._environment.action_space is None:
            return self.run_path(self._sample_policy_path())
        policy = create_default_policy(self._environment.action_space)
        # One call draws the whole episode, because this policy reads only the size of its batch.
        placeholders = Walkers.at(Transition(*np.zeros((3, self._horizon))))
        actions, repeats = Repeated(policy, *repeat_range, shared=False)(placeholders, self._rng)
        steps = np.diff(np.minimum(np.cumsum(repeats), self._horizon), prepend=0)
        return self.run_path(Path(actions[steps > 0], steps[steps > 0], from_start=True))

    def run_path(self, path: Path, search_steps: int = 0) -> Rollout:
        """Replay `path` until it or the episode ends. `search_steps` is the cost of finding it."""
        result = SearchResult(0.0, path, search_steps)
        episode = create_episode(self._environment, self._spec, result)
        if not len(episode.actions):
            raise InputError("Cannot explore: the search played no step. Raise the budget.")
        observations, episode.score = replay_observations(self._environment, episode.actions)
        episode.actions = episode.actions[: len(observations)]
        self._budget.charge_steps(len(observations))
        if isinstance(self._environment, Gym):
            self._resolve_make_arguments(episode, path)
        return Rollout(path, episode, observations)

    def restore_end_state(self, path: Path) -> Transition:
        """Return the state after `path` as a batch of one, with a reward of zero."""
        environment = self._environment
        latest = environment.reset()
        moves = replay_moves(environment, latest, path.actions, path.steps, stop_when_done=False)
        for step_count in path.steps.tolist():
            # The cost of a restore depends on the simulator's current state, so it is read first.
            restore_steps = count_restore_steps(environment, self._spec, latest.states)
            self._budget.charge_steps(step_count + restore_steps)
            latest = next(moves).state
        return Transition(latest.states, latest.observations, np.zeros(1))

    def _sample_policy_path(self) -> Path:
        """Follow the environment's policy with one walker: legal actions depend on the state."""
        swarm = Swarm(self._environment, 1, horizon=self._horizon, spec=self._spec, rng=self._rng)
        for _ in swarm:
            pass
        self._budget.charge_steps(swarm.simulated)
        return swarm.tree.trace_path(swarm.walkers.nodes[0])

    def _resolve_make_arguments(self, episode: Episode, path: Path) -> None:
        """Keep `env_id` only if `gymnasium.make` rebuilds the environment. This is tested once."""
        if self._verified_episode is None:
            verify_episode(episode, self._environment, self._spec, path)
            self._verified_episode = episode
        episode.env_id = self._verified_episode.env_id
        episode.env_kwargs = self._verified_episode.env_kwargs


def replay_observations(environment: Environment, actions: Array) -> tuple[Array, float]:
    """Replay an episode's native actions. Return the observation after each, and the score."""
    if isinstance(environment, Gym):
        steps = environment.replay(actions)
    else:
        codec = get_action_codec(environment)
        encoded_actions = actions if codec is None else codec.encode_actions(actions)
        start = environment.reset()._replace(rewards=np.zeros(1))
        moves = replay_moves(environment, start, encoded_actions, np.ones(len(actions), np.int64))
        steps = ((move.state.observations, float(move.score.flat[0])) for move in moves)
    observations, scores = zip(*steps, strict=True)
    return np.concatenate(observations), scores[-1]
