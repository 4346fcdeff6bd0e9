"""Simulators that change after the initial trial: MuJoCo models, scores and randomness."""

import gymnasium
import numpy as np
import pytest

import fmc
from fmc.envs import Gym
from fmc.envs.registry import load_atari
from tests.envs.helpers import LateRandomEnv, step_walker

SLIDER_XML = """
<mujoco><option timestep="0.05"/><worldbody>
  <body name="goal"/>
  <body name="slider"><joint name="x" type="slide" axis="1 0 0" damping="5"/>
    <geom size="0.1" mass="1"/></body>
</worldbody><actuator><motor joint="x" gear="20"/></actuator></mujoco>
"""


class SliderEnv(gymnasium.Env):
    """The goal, stored only in the model, is at 1 for an even seed and at -1 for an odd one."""

    action_space = gymnasium.spaces.Box(-1, 1, (1,), float)
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,), float)

    def __init__(self, moves_goal=False):
        import mujoco

        self.model = mujoco.MjModel.from_xml_string(SLIDER_XML)
        self.data = mujoco.MjData(self.model)
        self.moves_goal = moves_goal

    def reset(self, seed=None, options=None):
        import mujoco

        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        self.model.body("goal").pos[0] = (-1) ** seed
        return self.data.qpos.copy(), {}

    def step(self, action):
        import mujoco

        self.data.ctrl[:] = action
        mujoco.mj_step(self.model, self.data)
        goal = self.model.body("goal").pos
        if self.moves_goal and self.data.time > 2.2:  # after the initial trial
            goal[0] += 0.1 * action[0]
        return self.data.qpos.copy(), -abs(self.data.qpos[0] - goal[0]), False, False, {}


@pytest.mark.requires("mujoco")
@pytest.mark.parametrize("variant", ["plain", "workers", "model"])
def test_planner_uses_the_goal_in_the_model_of_the_real_episode(variant):
    env = SliderEnv()
    options = {"workers": 2} if variant == "workers" else {}
    if variant == "model":
        options["model"] = SliderEnv()
        options["model"].model.dof_damping[0] = 6
    with fmc.Planner(env, 100, rng=0, **options) as planner:
        for seed in (1, 2):
            env.reset(seed=seed)
            for _ in range(12):
                env.step(planner.act())
            assert env.data.qpos[0] == pytest.approx((-1) ** seed, abs=0.35)


@pytest.mark.requires("mujoco")
def test_planner_keeps_the_parameters_of_its_own_mujoco_model():
    env = SliderEnv()
    model = SliderEnv()
    model.model.actuator_gear[0, 0] *= -1
    env.reset(seed=1)
    assert fmc.Planner(env, 100, model=model, rng=0).act()[0] > 0


@pytest.mark.requires("mujoco")
def test_plan_restores_a_model_that_step_changes():
    env = SliderEnv(moves_goal=True)
    fmc.plan(env, horizon=70, budget=700, rng=0).verify(env)


def test_planner_with_workers_detects_late_randomness():
    env = LateRandomEnv("np_random")
    env.reset(seed=0)
    with fmc.Planner(env, 40, workers=2, rng=0) as planner:
        for _ in range(60):
            env.step(0)
        for _ in range(2):
            env.step(planner.act())
        assert (planner.stochastic, planner.algorithm) == (True, "value_iteration")


class InitialRam(gymnasium.Wrapper):
    def __init__(self, env, values):
        super().__init__(env)
        self.values = values

    def reset(self, **options):
        result = super().reset(**options)
        for address, value in self.values.items():
            self.unwrapped.ale.setRAM(address, value)
        return result


def make_game(name):
    load_atari()
    return gymnasium.make(f"ALE/{name}-v5", repeat_action_probability=0, obs_type="ram")


@pytest.mark.parametrize(
    ("name", "ram"),
    [
        ("Tutankham", {0x1A: 0x99, 0x1C: 0x99}),
        ("Turmoil", {0x09: 0x98, 0x0A: 0x99, 0x53: 80}),  # with a pending bonus of 800 points
    ],
)
def test_search_and_replay_agree_on_a_rollover_under_a_wrapper(name, ram):
    env = InitialRam(make_game(name), ram)
    gym = Gym(env)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=150)
    outcome = gym.play(gym.reset().states, actions[None])
    env.reset(seed=0)
    raw_rewards = [env.step(action)[1] for action in actions]
    assert min(raw_rewards) < -9000
    assert outcome.rewards[0] >= raw_rewards[0]
    fmc.Episode(outcome.rewards[0], actions, 0, seed=0).verify(env)


def test_penalty_of_a_wrapper_is_not_a_rollover():
    gym = Gym(gymnasium.wrappers.TransformReward(make_game("Pong"), lambda reward: reward - 9000))
    assert step_walker(gym, gym.reset().states, 0).rewards[0] == -9000
