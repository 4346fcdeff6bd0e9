"""Score pytorch-icem on the MuJoCo tasks of control.py, with the same budget and episode length.

Requires `pip install torch pytorch-icem`.
"""

import argparse

import gymnasium
import numpy as np
import torch
from control import MUJOCO_BUDGET, MUJOCO_EPISODE_STEPS
from markdown_table import print_header, print_row
from pytorch_icem import iCEM

PLANNING_HORIZONS = {"HalfCheetah-v5": 30, "Hopper-v5": 60, "Walker2d-v5": 60}
ITERATION_COUNT = 2
ELITE_COUNT = 4
NOISE_BETA = 2
INITIAL_SIGMA = 0.5


def create_controller(env, horizon):
    """Return an `iCEM` whose cost is the negative return from the current state of `env`."""
    model = gymnasium.make(env.spec.id).unwrapped
    model.reset()
    physics = env.unwrapped.data

    def compute_costs(states, sequences):
        sequences = sequences.clamp(-1, 1).numpy().reshape(len(sequences), horizon, -1)
        costs = np.zeros(len(sequences))
        for index, sequence in enumerate(sequences):
            model.set_state(physics.qpos, physics.qvel)
            for action in sequence:
                _, reward, terminated, _, _ = model.step(action)
                costs[index] -= reward
                if terminated:
                    break
        return torch.tensor(costs)

    # `compute_costs` does the simulation, so the dynamics and the state are placeholders.
    controller = iCEM(
        lambda state, action: state,
        compute_costs,
        nx=1,
        nu=1,
        num_samples=MUJOCO_BUDGET // horizon // ITERATION_COUNT,
        num_elites=ELITE_COUNT,
        horizon=horizon,
        noise_beta=NOISE_BETA,
        warmup_iters=ITERATION_COUNT,
        online_iters=ITERATION_COUNT,
    )
    # The constructor of version 0.1.0 rejects any action size but 1.
    controller.nu = env.action_space.shape[0]
    controller.sigma = torch.full((controller.nu,), INITIAL_SIGMA)
    controller.reset()
    return controller


def run_episode(env_id, seed, max_steps):
    """Return the score and the length of one episode."""
    env = gymnasium.make(env_id)
    env.reset(seed=seed)
    torch.manual_seed(seed)
    controller = create_controller(env, PLANNING_HORIZONS[env_id])
    rewards = []
    terminated = False
    while not terminated and len(rewards) < max_steps:
        action = controller.command(torch.zeros(1)).clamp(-1, 1).numpy()
        _, reward, terminated, _, _ = env.step(action)
        rewards.append(reward)
    return round(sum(rewards)), len(rewards)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, help="episodes per task")
    parser.add_argument(
        "--steps", type=int, default=MUJOCO_EPISODE_STEPS, help="per episode (default: %(default)s)"
    )
    options = parser.parse_args()
    torch.set_num_threads(1)
    print_header(["Task", "Seed", "Score", "Episode length"])
    for env_id in PLANNING_HORIZONS:
        for seed in range(options.seeds):
            print_row([env_id, seed, *run_episode(env_id, seed, options.steps)])


if __name__ == "__main__":
    main()
