"""Small simulators, instrumented parts and record builders for the planning tests."""

import numpy as np
from gymnasium import spaces

import fmc
from fmc.budget import SimulationBudget
from fmc.planning.controllers.protocol import ControllerConfig, Decision
from fmc.planning.options import EngineOptions
from fmc.selection import Ancestors
from fmc.spec import describe_environment
from tests.engine_helpers import RamGame, make_walkers


class CallCounter:
    """Counts the calls of `function`."""

    def __init__(self, function):
        self.function = function
        self.call_count = 0

    def __call__(self, *arguments):
        self.call_count += 1
        return self.function(*arguments)


class RunningMeanCritic:
    """A critic with state in its attributes."""

    def __init__(self):
        self.mean = np.zeros(2)
        self.rng = np.random.default_rng(0)

    def __call__(self, walkers):
        self.mean = 0.9 * self.mean + 0.1 * walkers.observations.mean(axis=0) + self.rng.random()
        return fmc.relativize(np.abs(walkers.observations - self.mean).sum(axis=1)) ** 3


class UniformSelection:
    """Draws ancestors uniformly, and multiplies the population by `growth`, up to 40 walkers."""

    def __init__(self, growth=1):
        self.growth = growth

    def select_ancestors(self, candidates, rng):
        count = len(candidates.walkers)
        return Ancestors(rng.integers(count, size=max(min(self.growth * count, 40), count)))


class Line:
    """Builds a `Simulator` that rewards closeness to 9, and counts its steps.

    With `is_discrete`, the states are the integers from 0 to 19 and the actions are 2, 3 and 4.
    """

    def __init__(self, is_discrete=True, is_stochastic=False):
        self.step_count = 0
        self._is_discrete = is_discrete
        self._noise = np.random.default_rng(1) if is_stochastic else None
        self.start = np.zeros(1, int if is_discrete else float)
        space = spaces.Discrete(3, start=2) if is_discrete else spaces.Box(-1, 1, (1,))
        self.simulator = fmc.Simulator(self.step, self.start, space, batched=True)

    def step(self, states, actions):
        self.step_count += len(states)
        after = states + (actions[:, None] - 3 if self._is_discrete else actions)
        if self._noise is not None:
            after += self._noise.integers(-1, 2, after.shape)
        after = np.clip(after, 0, 19)
        return after, -np.abs(after[:, 0] - 9.0), np.zeros(len(states), bool)


class Console(RamGame):
    """A `RamGame` whose last byte mirrors the last action, in place of the death count."""

    def apply_move(self, state, action, repeat):
        after, reward, is_dead, step_count = super().apply_move(state, action, repeat)
        return [*after[:-1], action], reward, is_dead, step_count


class RewardlessConsole(Console):
    """The score never rises, so Go-Explore starts early."""

    def step(self, states, actions, repeats):
        return super().step(states, actions, repeats)._replace(rewards=np.zeros(len(states)))


def make_combination_lock():
    """Only 40 consecutive choices of action 1 earn a reward. Any other action resets the count."""

    def step(count, action):
        is_last = count == 39
        return count + 1 if action == 1 else 0, 100.0 if is_last and action == 1 else 0.0, is_last

    return fmc.Simulator(step, 0, actions=9)


def make_scalar_walkers(values, scores=None, **columns):
    """Return walkers whose only feature is `values`."""
    return make_walkers(np.array(values)[:, None], scores, **columns)


def make_controller_config(environment, depth=None, **options):
    spec = describe_environment(environment)
    rng = np.random.default_rng(0)
    return ControllerConfig(environment, spec, rng, EngineOptions(**options), depth)


def make_decision(environment, budget):
    return Decision(environment.reset(), None, SimulationBudget(budget))


def compute_manhattan_distance(observations, others):
    return np.abs(observations - others).sum(axis=1)


def run_episode(env, step_count, perturb=lambda step, action: action, seed=0, **options):
    """Return the score of a `Planner` in a Gymnasium environment, checking each budget."""
    observation, _ = env.reset(seed=seed)
    score = 0
    with fmc.Planner(env, rng=0, **options) as planner:
        for step in range(step_count):
            previously_simulated = planner.simulated
            action = planner.act(observation if "policy" in options else None)
            assert planner.simulated - previously_simulated <= options["budget"]
            observation, reward, terminated, truncated, _ = env.step(perturb(step, action))
            score += reward
            if terminated or truncated:
                break
    return score
