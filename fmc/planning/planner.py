"""Closed-loop planning: one action at a time, in the user's own loop."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from time import monotonic
from typing import Any, Literal, Self

import gymnasium
import numpy as np

from fmc.envs import Simulator
from fmc.envs.spaces import make_object_array
from fmc.parallel import distribute_environment
from fmc.parallel.workers import Workers
from fmc.planning.algorithm_selection import Algorithm, describe_arguments, select_algorithm
from fmc.planning.controllers.protocol import Controller, ControllerConfig, Decision
from fmc.planning.controllers.registry import create_controller
from fmc.planning.decision_budget import DecisionBudgets
from fmc.planning.options import EngineOptions, PolicyLike
from fmc.planning.outcome_predictions import OutcomePredictions
from fmc.planning.state_sources import create_state_source
from fmc.protocols import ConstraintCritic, Critic, Distance, SelectionRule, TallyCritic
from fmc.spec import ActionType, describe_environment
from fmc.swarm import Swarm
from fmc.utils.types import Seed
from fmc.utils.validation import InputError, resolve_rng, validate_positive_int


class Planner:
    """A closed-loop planner. Call `act()` before each step of the environment.

    Args:
        env: The real Gymnasium environment, which is only read; or a `Simulator`.
        budget: The steps to simulate for each decision, up to 10 million. Default: 500.
        seconds: The time for each decision, with or instead of a budget.
        depth: The steps to look ahead. A swarm that is kept between decisions may run four times
            as far, and one move more. Default: follows the budget and the simulator.
        model: A Gymnasium environment to plan in, with the same kind of state as `env`.
        algorithm: "swarm", "icem", "rollout" or "value_iteration". "auto" chooses from the
            simulator's properties, among the algorithms that use every given argument.
        n_walkers: A fixed population size, up to `budget`. Default: follows the budget.
        policy: A `Policy`, or a function from a batch of observations to actions.
        distance: A `Distance` between observations.
        critic: A `Critic`, such as `fmc.critics.Value(your_value_function)`.
        selection: A `SelectionRule` for every clone phase.
        reward_exponent: α. Default: depends on the algorithm.
        distance_exponent: β. Default: 1.
        stochastic: Whether outcomes are random. Default: detected whenever randomness starts.
        textbook: Run the published algorithm: a new swarm for each decision, whose survivors vote.
        save: Your own `save(env.unwrapped) -> state`.
        restore: Your own `restore(env.unwrapped, state)`.
        workers: The processes that step a deterministic simulator, or a Ray cluster as for `plan`.
            They do not affect the result. `close()` or a `with` block stops them.
        rng: A seed or a generator.

    Attributes:
        algorithm: The algorithm of the last `act` or `values`, or the one that will run first.
        stochastic: Whether outcomes are taken to be random.
        simulated: The simulator steps so far.
        faults: The moves so far that returned a NaN reward or unstable physics.

    Raises:
        InputError: If an argument is invalid, or the algorithm cannot use it.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any] | Simulator,
        budget: int | None = None,
        *,
        seconds: float | None = None,
        depth: int | None = None,
        model: gymnasium.Env[Any, Any] | None = None,
        algorithm: Algorithm | Literal["auto"] = "auto",
        n_walkers: int | None = None,
        policy: PolicyLike | None = None,
        distance: Distance | None = None,
        critic: Critic | None = None,
        selection: SelectionRule | None = None,
        reward_exponent: float | Sequence[float] | None = None,
        distance_exponent: float | None = None,
        stochastic: bool | None = None,
        textbook: bool = False,
        save: Callable[[Any], Any] | None = None,
        restore: Callable[[Any, Any], Any] | None = None,
        workers: Workers = 1,
        rng: Seed = None,
    ) -> None:
        self._budgets = DecisionBudgets(budget, seconds)
        depth = None if depth is None else validate_positive_int("depth", depth)
        options = EngineOptions(
            n_walkers, policy, distance, critic, selection, reward_exponent, distance_exponent
        )
        if (options.n_walkers or 0) > self._budgets.max_steps:
            raise InputError(
                f"n_walkers={n_walkers} exceeds the budget of {self._budgets.max_steps} for a "
                "decision."
            )
        if isinstance(critic, TallyCritic | ConstraintCritic):
            raise InputError(
                f"The critic {type(critic).__name__} reads sums along a whole episode, which only "
                "fmc.plan computes."
            )
        if not isinstance(stochastic, bool | np.bool_ | None):
            raise InputError(f"stochastic must be True, False or None, not {stochastic!r:.100}.")
        self._arguments = replace(
            describe_arguments(algorithm, options, textbook), closed_loop=True
        )
        rng = resolve_rng(rng)
        self._source = create_state_source(env, model, save, restore, rng)
        self._given_stochastic = stochastic
        spec = replace(describe_environment(self._source.environment), stochastic=self.stochastic)
        self.algorithm = select_algorithm(spec, self._arguments)
        if workers != 1 and (self.stochastic or self._source.stochastic or spec.restores_by_replay):
            raise InputError(
                f"workers={workers!r} needs a deterministic simulator that restores without "
                "replay, or the result would depend on the number of workers."
            )
        self._resources = ExitStack()
        environment = self._resources.enter_context(
            distribute_environment(self._source.environment, workers)
        )
        self._config = ControllerConfig(environment, spec, rng, options, depth)
        self._textbook = textbook
        self._has_workers = workers != 1
        self._controllers: dict[Algorithm, Controller] = {}
        self._needs_observation = options.has_policy_function()
        # Predicting the next state costs a step. It is skipped where no algorithm can use it.
        is_vector_simulator = isinstance(env, Simulator) and spec.action_type is ActionType.VECTOR
        keeps_tree = self.algorithm == "swarm" and not textbook and not self.stochastic
        self._predicts = not spec.restores_by_replay and (keeps_tree or not is_vector_simulator)
        self._predictions = OutcomePredictions(self._source.get_state_key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the workers, if there are any."""
        self._resources.close()

    @property
    def swarm(self) -> Swarm | None:
        """The swarm of the last decision. It is None before the first, and for icem and rollout."""
        return self._get_controller(self.algorithm).swarm

    @property
    def stochastic(self) -> bool:
        given = self._given_stochastic
        return self._source.stochastic if given is None else bool(given)

    @property
    def simulated(self) -> int:
        return self._budgets.totals.spent

    @property
    def faults(self) -> int:
        return self._budgets.totals.faults

    def act(self, now: Any = None) -> Any:
        """Return the action to take.

        Args:
            now: The current state of a `Simulator`. For a Gymnasium environment it is the latest
                observation, which is required only with a policy function.

        Raises:
            InputError: If `now` is required and missing, the environment has not been reset, or
                the state has no legal action.
        """
        start_time = monotonic()
        decision = self._create_decision(now)
        predictions = self._predictions
        predictions.record_decision(decision)
        decision = replace(decision, has_mispredicted=predictions.misprediction_rate > 0)
        arguments = self._arguments
        if decision.previous_reward is None:
            self._controllers.pop("swarm", None)  # its tree does not contain the current state
            arguments = replace(arguments, mispredicts=predictions.is_unreliable)
        self.algorithm = select_algorithm(self._config.spec, arguments)
        budget = decision.budget
        predicts = self._predicts and budget.limit > 1
        if predicts:
            budget.limit -= 1
        with self._source.isolate_decision():
            choice = self._get_controller(self.algorithm).select_action(decision)
            if predicts:
                outcome = self._config.simulate_step(budget, decision.root.states, choice.action)
                predictions.add_outcomes(outcome, choice.sampled_outcomes)
            elif self._has_workers:  # randomness is noticed only in the steps of this process
                self._source.environment.step(decision.root.states, choice.action, np.ones(1, int))
        self._budgets.record_decision(budget, monotonic() - start_time)
        codec = self._source.environment.actions
        return codec.decode_actions(choice.action)[0] if codec else choice.action[0]

    def values(self, now: Any = None) -> dict[Any, float]:
        """Return the value of each discrete action in the current state, for one decision's budget.

        Args:
            now: As for `act`.

        Returns:
            For each action, the best return found within the depth, or the mean return if outcomes
            are random. It is NaN for an action that the budget did not reach.

        Raises:
            InputError: If the actions are not discrete, or as for `act`.
        """
        start_time = monotonic()
        decision = self._create_decision(now)
        spec = self._config.spec
        if spec.action_type is ActionType.VECTOR:
            raise InputError("values() needs discrete actions, not a vector action space.")
        if spec.action_type is ActionType.DISCRETE:
            actions = spec.first_action + np.arange(spec.action_count)
        else:
            legal_actions = self._source.environment.policy.legal(decision.root.states[0])
            actions = make_object_array(list(legal_actions))
        self.algorithm = select_algorithm(spec, self._arguments)
        with self._source.isolate_decision():
            values = self._get_controller(self.algorithm).estimate_action_values(decision, actions)
        self._budgets.record_decision(decision.budget, monotonic() - start_time)
        return dict(zip(actions.tolist(), values.tolist(), strict=True))

    def _get_controller(self, algorithm: Algorithm) -> Controller:
        if algorithm not in self._controllers:
            self._controllers[algorithm] = create_controller(
                algorithm, self._config, self._textbook
            )
        return self._controllers[algorithm]

    def _adapt_to_randomness(self) -> None:
        """Discard the controllers and the workers that assumed deterministic outcomes."""
        config = self._config
        if self._has_workers and self._source.stochastic:
            self.close()
            self._has_workers = False
            config = replace(config, environment=self._source.environment)
        if self.stochastic != config.spec.stochastic:
            config = replace(config, spec=replace(config.spec, stochastic=self.stochastic))
        if config is not self._config:
            self._config = config
            self._controllers.clear()

    def _create_decision(self, now: Any) -> Decision:
        self._adapt_to_randomness()
        root, is_observed = self._source.read_root(now)
        if now is None and self._needs_observation:
            raise InputError("Your policy needs the latest observation: call act(observation).")
        remaining_steps = self._source.get_remaining_steps()
        decision = Decision(root, remaining_steps, self._budgets.create_budget(), is_observed)
        return self._predictions.match_decision(decision)
