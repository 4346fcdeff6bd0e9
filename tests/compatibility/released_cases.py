"""The calls that wrote the version 1 fixtures of plans, swarms and episodes.

This module uses public names only, so it imports under both the released code (e626cbe) and the
current code. The fixtures store the names of the classes and functions below, and the attribute
names of the critics. Renaming one makes its fixture the checkpoint of a different problem.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

import fmc
from fmc import policies
from fmc.behavior.critics import BehaviorNovelty, TrustRegion
from fmc.critics import Basins, Novelty, Omens, Value

FIXTURE_DIRECTORY = Path(__file__).parent.parent / "fixtures"
SWARM_CONTINUATION_STEPS = 5


def read_expected(directory_name):
    return json.loads((FIXTURE_DIRECTORY / directory_name / "expected.json").read_text("utf-8"))


def hash_actions(*sequences):
    """Return a digest of the values, which does not depend on the width of their dtype."""
    text = json.dumps(sequences, default=lambda value: value.tolist(), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def summarize_episode(episode):
    return {
        "score": float(episode.score),
        "simulated": int(episode.simulated),
        "actions": hash_actions(episode.actions),
    }


def summarize_swarm(swarm):
    actions, repeats, *_ = swarm.path()
    return {
        "score": float(swarm.best_score),
        "simulated": int(swarm.simulated),
        "actions": hash_actions(actions, repeats),
        "population": hash_actions(swarm.walkers.observations, swarm.walkers.cum_rewards),
    }


def compute_probe_weights(critic):
    """Return the weights of fixed two-feature walkers, which depend on the critic's state."""
    observations = np.column_stack([np.linspace(0, 6, 8), np.linspace(-1, 1, 8)])
    walkers = fmc.Walkers.at(fmc.Transition(observations, observations, np.zeros(8)))
    return critic(walkers).tolist()


# Environments


class Plane:
    """A point in the plane. The reward is the displacement along x, clipped at 0."""

    action_space = spaces.Box(-1, 1, (2,))

    def reset(self):
        return fmc.Transition(np.zeros((1, 2)), np.zeros((1, 2)), np.zeros(1))

    def step(self, states, actions, repeats):
        positions = states + actions * repeats[:, None]
        return fmc.Transition(positions, positions, np.maximum(positions - states, 0)[:, 0])


class TwoObjectivePlane(Plane):
    """The two objectives are the displacements along x and y, clipped at 0."""

    def reset(self):
        return super().reset()._replace(rewards=np.zeros((1, 2)))

    def step(self, states, actions, repeats):
        transition = super().step(states, actions, repeats)
        return transition._replace(rewards=np.maximum(transition.states - states, 0))


class DelayedDeath:
    """Byte observations. Action 2 earns the most, and causes a death four steps later."""

    action_space = spaces.Discrete(3)

    def reset(self):
        states = np.zeros((1, 4), np.uint8)
        return fmc.Transition(states, states, np.zeros(1))

    def step(self, states, actions, repeats):
        states = states.copy()
        rewards = np.zeros(len(states))
        for index in range(repeats.max()):
            active = index < repeats
            dying = active & ((states[:, 1] > 0) | ((actions == 2) & (states[:, 0] % 5 == 4)))
            states[active, 0] += 1
            states[dying, 1:3] += 1
            states[active, 3] = actions[active]
            rewards[active] += actions[active]
        return fmc.Transition(states, states, rewards, dead=states[:, 1] > 4)


class NestedActions(gymnasium.Env):
    """The reward is a weighted sum of the flattened action."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)

    def __init__(self, action_space):
        self.action_space = action_space
        self.total = 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.total = 0.0
        return np.array([self.total]), {}

    def step(self, action):
        values = spaces.flatten(self.action_space, action)
        reward = float(values @ np.arange(1, len(values) + 1))
        self.total += reward
        return np.array([self.total]), reward, False, False, {}


def step_subtraction_game(remaining, count):
    return remaining - count, float(count == 2), False


def list_legal_counts(remaining):
    return [count for count in (1, 2, 3) if count <= remaining]


def make_subtraction_game():
    return fmc.Simulator(step_subtraction_game, 80, list_legal_counts)


def make_positive_pendulum():
    """Return Pendulum with positive rewards, so that a longer episode has a higher score."""
    env = gymnasium.make("Pendulum-v1")
    return gymnasium.wrappers.TransformReward(env, lambda reward: reward + 17)


# Users' policies, cells and critics


def balance_pole(observations):
    return (observations[:, 2] + observations[:, 3] > 0).astype(int)


def compute_player_cells(ram):
    """Return the room and the coarse position in Montezuma's Revenge."""
    return ram[:, [3, 42, 43]] // [1, 8, 8]


def estimate_value(observations):
    return -np.abs(observations[:, 1])


class AttributeCritic:
    """Keeps its state in attributes, one of which is a built-in critic."""

    def __init__(self):
        self.novelty = Novelty(0.9)
        self.call_count = 0
        self.recent_means = []

    def __call__(self, walkers):
        self.call_count += 1
        self.recent_means = [*self.recent_means[-3:], walkers.observations.mean(axis=0)]
        offsets = walkers.observations - np.mean(self.recent_means, axis=0)
        return self.novelty(walkers) * (self.call_count + np.abs(offsets).sum(axis=1))


class ExplicitStateCritic:
    """Stores its state under keys that differ from its attribute names."""

    def __init__(self):
        self.call_count = 0
        self.total = np.zeros(2)

    def __call__(self, walkers):
        self.call_count += 1
        self.total = self.total + walkers.observations.mean(axis=0)
        return 1 + np.abs(walkers.observations - self.total / self.call_count).sum(axis=1)

    def get_state(self):
        return {"calls": self.call_count, "sum": self.total}

    def set_state(self, state):
        self.call_count = state["calls"]
        self.total = state["sum"]


class CountingNovelty(Novelty):
    """A subclass of a built-in critic with one more attribute."""

    def __init__(self):
        super().__init__(0.9)
        self.call_count = 0

    def __call__(self, walkers):
        self.call_count += 1
        return super().__call__(walkers) + 1 / self.call_count


def make_reference_run():
    return np.column_stack([0.6 * np.arange(1, 31), np.sin(np.arange(30))])


def fit_behavior_space():
    run = make_reference_run()
    return fmc.BehaviorSpace(components=2, rng=0).fit([run, 0.5 * run, run + 2])


def make_trust_region():
    return TrustRegion(fit_behavior_space(), make_reference_run(), limit=0.5)


def disable_death_prediction():
    """Return the arguments that replace the released `textbook=Additions(omens=False)`."""
    return {"config": fmc.SwarmSearchConfig(death_prediction=False)}


# Plans


@dataclass(frozen=True)
class PlanCase:
    """`make_arguments` returns new arguments for `fmc.plan`; `requires` lists optional modules."""

    make_arguments: Callable[[], dict]
    requires: tuple[str, ...] = ()

    def run(self, **overrides):
        return fmc.plan(**{"rng": 1} | self.make_arguments() | overrides)


def make_plane_case(make_critic):
    return PlanCase(lambda: dict(env=Plane(), horizon=30, budget=600, critic=make_critic()))


PLAN_CASES = {
    "atari-exploration": PlanCase(lambda: dict(env="MontezumaRevenge", budget=5000, n_walkers=4)),
    "atari-backtracking": PlanCase(lambda: dict(env="Breakout", budget=3500, n_walkers=3)),
    "user-cells": PlanCase(
        lambda: dict(env="MontezumaRevenge", budget=4500, n_walkers=4, cells=compute_player_cells)
    ),
    "no-death-prediction": PlanCase(
        lambda: dict(env="MsPacman", horizon=400, budget=1500, **disable_death_prediction())
    ),
    "gymnasium-discrete": PlanCase(lambda: dict(env="CartPole-v1", horizon=60, budget=600)),
    "gymnasium-continuous": PlanCase(
        lambda: dict(env=make_positive_pendulum(), horizon=40, budget=400)
    ),
    "replay": PlanCase(lambda: dict(env="LunarLander-v3", horizon=60, budget=4000), ("Box2D",)),
    "legal-actions": PlanCase(lambda: dict(env=make_subtraction_game(), horizon=40, budget=400)),
    "icem": PlanCase(lambda: dict(env="HalfCheetah-v5", horizon=212, budget=21_200), ("mujoco",)),
    "islands": PlanCase(lambda: dict(env=Plane(), horizon=600, budget=4000, islands=2)),
    "textbook": PlanCase(lambda: dict(env="CartPole-v1", horizon=40, budget=400, textbook=True)),
    "policy-function": PlanCase(
        lambda: dict(env="CartPole-v1", horizon=40, budget=400, policy=balance_pole)
    ),
    "attribute-critic": make_plane_case(AttributeCritic),
    "explicit-state-critic": make_plane_case(ExplicitStateCritic),
    "novelty-subclass": make_plane_case(CountingNovelty),
    "value": make_plane_case(lambda: Value(estimate_value)),
    "behavior-novelty-final": make_plane_case(lambda: BehaviorNovelty("final")),
    "behavior-novelty-gaussian": make_plane_case(lambda: BehaviorNovelty("gaussian")),
    "behavior-novelty-space": make_plane_case(lambda: BehaviorNovelty(fit_behavior_space())),
    "trust-region": make_plane_case(make_trust_region),
}
STATEFUL_CRITIC_CASES = (
    "attribute-critic",
    "explicit-state-critic",
    "novelty-subclass",
    "behavior-novelty-final",
)


# Swarms


@dataclass(frozen=True)
class SwarmCase:
    """A swarm that is saved after `step_count` steps.

    `make_parts(swarm)` returns the policy, distance and critic that `Swarm.load` needs again.
    """

    make_environment: Callable
    make_parts: Callable[[fmc.Swarm], dict] = lambda swarm: {}
    reward_exponent: float | tuple[float, ...] = 1.0
    step_count: int = 8
    has_memories: bool = False

    def load(self, path):
        environment = self.make_environment()
        return fmc.Swarm.load(path, environment, **self.make_parts(fmc.Swarm(environment, 1)))


def make_cart_pole():
    return fmc.envs.Gym(gymnasium.make("CartPole-v1"))


LOW = np.full(2, -1.0)
HIGH = np.full(2, 1.0)
SWARM_CASES = {
    "policy-discrete": SwarmCase(DelayedDeath, lambda swarm: {"policy": policies.Discrete(2, 1)}),
    "policy-branching": SwarmCase(
        DelayedDeath, lambda swarm: {"policy": policies.Branching(swarm.tree, 3)}
    ),
    "policy-continuous": SwarmCase(Plane, lambda swarm: {"policy": policies.Continuous(LOW, HIGH)}),
    "policy-continuous-integers": SwarmCase(
        Plane, lambda swarm: {"policy": policies.Continuous(LOW, HIGH, np.array([False, True]))}
    ),
    "policy-correlated": SwarmCase(Plane, lambda swarm: {"policy": policies.Correlated(LOW, HIGH)}),
    "policy-guided": SwarmCase(
        make_cart_pole,
        lambda swarm: {"policy": policies.Guided(balance_pole, policies.Discrete(2))},
    ),
    "policy-repeated": SwarmCase(
        DelayedDeath, lambda swarm: {"policy": policies.Repeated(policies.Discrete(2), 1, 3)}
    ),
    "critic-novelty": SwarmCase(Plane, lambda swarm: {"critic": Novelty(0.9)}),
    "critic-omens": SwarmCase(
        DelayedDeath,
        lambda swarm: {"critic": Omens(swarm.tree, swarm.environment.reset().observations, 6)},
        step_count=40,
    ),
    "critic-basins": SwarmCase(Plane, lambda swarm: {"critic": Basins(0.5, 16)}),
    "critic-value": SwarmCase(Plane, lambda swarm: {"critic": Value(estimate_value, 2.0)}),
    "memories": SwarmCase(Plane, has_memories=True),
    "objectives": SwarmCase(TwoObjectivePlane, reward_exponent=(2.0, 0.5)),
    "atari-states": SwarmCase(
        lambda: fmc.envs.Atari("ALE/Breakout-v5", frameskip=4, repeat_action_probability=0.0),
        step_count=30,
    ),
    "gymnasium-states": SwarmCase(make_cart_pole),
}


def summarize_memories(swarm):
    """Return the key, the scores and the digest of the first path of each remembered batch."""
    return [
        [
            [repr(key), walkers.scores.tolist(), hash_actions(*tuple(swarm.path(walkers))[:2])]
            for key, walkers in memory.items()
        ]
        for memory in swarm.memories
    ]


# Episodes


def make_dict_actions():
    nested = spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(2)])
    return NestedActions(spaces.Dict(force=spaces.Box(-1, 1, (2,)), switches=nested))


def make_tuple_actions():
    return NestedActions(spaces.Tuple([spaces.Discrete(3), spaces.Box(-1, 1, (1,))]))


# Each function returns a Gymnasium id, or an environment that has none.
EPISODE_CASES = {
    "integer-actions": lambda: "CartPole-v1",
    "float-actions": lambda: "Pendulum-v1",
    "dict-actions": make_dict_actions,
    "tuple-actions": make_tuple_actions,
}
