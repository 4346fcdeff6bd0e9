"""Posterior sampling for reinforcement learning, with a `Planner` as the policy."""

from typing import Any, Literal, NamedTuple

import gymnasium
import numpy as np

from fmc.envs import Simulator
from fmc.learn.meta_rl.context import Context, validate_context
from fmc.learn.meta_rl.family import validate_task
from fmc.learn.meta_rl.posteriors import Belief, Posterior
from fmc.planning.planner import Planner
from fmc.utils.data_validation import validate_array, validate_count, validate_instance
from fmc.utils.types import Array, Seed
from fmc.utils.validation import InputError, resolve_rng, validate_choice

_ROLLOUTS_PER_DECISION = 150


class EpisodeResult(NamedTuple):
    """The transitions of one episode, and the belief at its start."""

    transitions: Context
    belief: Belief

    @property
    def score(self) -> float:
        """The sum of the rewards."""
        return float(self.transitions.rewards.sum())


class Adapter:
    """An agent that adapts to one unknown task by posterior (Thompson) sampling.

    It samples a task hypothesis, plans on the reward of that hypothesis, and appends the observed
    transitions to its context (Strens, "A Bayesian Framework for Reinforcement Learning", 2000).
    It accesses the task only through `env.reset` and `env.step`.

    Args:
        posterior: A `GridPosterior`, a `LearnedPosterior`, or another `Posterior`.
        context: Transitions observed earlier in the same task.
        update: Whether to resample the hypothesis after each `"episode"` or after each `"step"`.
        prior_episodes: The number of initial episodes that sample from the prior, regardless of
            the context.
        rng: A seed or a generator.

    Attributes:
        context: The initial context, followed by every transition observed since.

    Raises:
        InputError: If an argument is invalid, or the shapes of `context` do not match the family.
    """

    def __init__(
        self,
        posterior: Posterior,
        context: Context | None = None,
        *,
        update: Literal["episode", "step"] = "episode",
        prior_episodes: int = 0,
        rng: Seed = None,
    ) -> None:
        validate_instance("posterior", posterior, Posterior)
        validate_choice("update", update, ("episode", "step"))
        prior_episodes = validate_count("prior_episodes", prior_episodes)
        family = posterior.family
        self._empty_context = Context.empty(len(family.start), family.actions.shape)
        context = self._empty_context if context is None else context
        self.context = validate_context(
            "context", context, family.start.shape, family.actions.shape
        )
        self._posterior = posterior
        self._family = family
        self._update = update
        self._remaining_prior_episodes = prior_episodes
        self._rng = resolve_rng(rng)
        # The planner may call the model while it is constructed, so a hypothesis must exist.
        self._hypothesis = posterior.belief(self._empty_context, self._rng).guesses[0]
        model = Simulator(self._step_model, family.start, family.actions, batched=True)
        budget = _ROLLOUTS_PER_DECISION * family.depth
        self._planner = Planner(model, budget, depth=family.depth, rng=self._rng)

    def play(self, env: gymnasium.Env[Any, Any], guess: Array | None = None) -> EpisodeResult:
        """Run one episode of at most `family.horizon` steps, and append it to `context`.

        Args:
            env: The task. Its observations must be states of the family.
            guess: A hypothesis to use for the whole episode instead of a posterior sample.

        Returns:
            A record with the episode's `transitions`, its `score`, and the `belief` at its start.

        Raises:
            InputError: If `env` or `guess` is invalid, or `env` returns a reward that is not
                finite.
        """
        if not hasattr(env, "step"):
            raise InputError(f"env must have the methods reset and step, not {env!r:.100}.")
        if guess is not None:
            guess = validate_task("guess", guess, len(self._hypothesis))
        sampling_seed, reset_seed = self._rng.integers(2**31, size=2).tolist()
        uses_prior = self._remaining_prior_episodes > 0
        self._remaining_prior_episodes -= 1
        evidence = self._empty_context if uses_prior else self.context
        belief = self._resample_hypothesis(evidence, sampling_seed)
        if guess is not None:
            self._hypothesis = guess
        resamples_each_step = self._update == "step" and not uses_prior and guess is None

        first_row = len(self.context.rewards)
        state, _ = env.reset(seed=reset_seed)
        for _step in range(self._family.horizon):
            action = self._planner.act(np.asarray(state, float))
            state, reward, terminated, truncated, _ = env.step(action)
            self._append_transition(state, action, float(reward))
            if terminated or truncated:
                break
            if resamples_each_step:
                self._resample_hypothesis(self.context, sampling_seed)
        return EpisodeResult(self.context.take(slice(first_row, None)), belief)

    def _append_transition(self, state: Array, action: Any, reward: float) -> None:
        if not np.isfinite(reward):
            raise InputError(f"env.step must return a finite reward, not {reward}.")
        state = validate_array("the observation of env.step", state, self._family.start.shape)
        transition = Context(np.array([state]), np.array([action]), np.array([reward]))
        self.context = self.context.joined(transition)

    def _resample_hypothesis(self, context: Context, seed: int) -> Belief:
        """Sample the hypothesis from the belief given `context`, and return that belief.

        All samples of an episode use the same `seed` (common random numbers). Independent samples
        would change the planner's goal at every step.
        """
        rng = np.random.default_rng(seed)
        belief = self._posterior.belief(context, rng)
        self._hypothesis = belief.draw(rng)
        return belief

    def _step_model(self, states: Array, actions: Array) -> tuple[Array, Array, bool]:
        next_states = self._family.move(states, actions)
        hypotheses = self._hypothesis[None].repeat(len(next_states), axis=0)
        return next_states, self._posterior.reward(hypotheses, next_states, actions), False
