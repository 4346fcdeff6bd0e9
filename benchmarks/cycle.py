"""Time one `Swarm` cycle on a trivial environment, against a minimal NumPy implementation.

The swarm records its tree of paths. The NumPy baseline does not.
"""

import argparse
from time import perf_counter

import numpy as np
from gymnasium.spaces import Box
from markdown_table import print_header, print_row

import fmc

CYCLES_BY_WALKER_COUNT = {32: 2000, 10_000: 200, 100_000: 30, 1_000_000: 6}
TIMED_ROUND_COUNT = 5


class PlaneEnvironment:
    """A point in the plane. An action is a displacement, and the reward is its first component."""

    action_space = Box(-1, 1, (2,))

    def reset(self):
        return fmc.Transition(np.zeros((1, 2)), np.zeros((1, 2)), np.zeros(1))

    def step(self, states, actions, repeats):
        next_states = states + actions
        return fmc.Transition(next_states, next_states, actions[:, 0])


def relativize(values):
    deviation = values.std()
    if deviation == 0:
        return np.ones(len(values))
    z_scores = (values - values.mean()) / deviation
    return np.where(z_scores <= 0, np.exp(z_scores), 1 + np.log1p(np.abs(z_scores)))


def iterate_numpy_cycles(walker_count):
    """Run one Fractal Monte Carlo cycle on the plane for each item."""
    rng = np.random.default_rng(0)
    states = np.zeros((walker_count, 2))
    returns = np.zeros(walker_count)
    while True:
        actions = rng.uniform(-1, 1, (walker_count, 2))
        states = states + actions
        returns = returns + actions[:, 0]
        companions = rng.integers(walker_count, size=walker_count)
        distances = np.linalg.norm(states - states[companions], axis=1)
        virtual_rewards = relativize(returns) * relativize(distances)
        rivals = rng.integers(walker_count, size=walker_count)
        clone_probs = (virtual_rewards[rivals] - virtual_rewards) / virtual_rewards
        clone_mask = rng.random(walker_count) < clone_probs
        ancestors = np.where(clone_mask, rivals, np.arange(walker_count))
        states = states[ancestors]
        returns = returns[ancestors]
        yield


def measure_cycle_microseconds(cycles, cycle_count):
    start_time = perf_counter()
    for _ in range(cycle_count):
        next(cycles)
    return (perf_counter() - start_time) / cycle_count * 1e6


def compare_implementations(walker_count):
    """Return the median microseconds per cycle of fmc and of NumPy, over interleaved rounds."""
    swarm = fmc.Swarm(PlaneEnvironment(), walker_count, rng=0)
    implementations = [iter(swarm), iterate_numpy_cycles(walker_count)]
    cycle_count = CYCLES_BY_WALKER_COUNT[walker_count]
    rounds = [
        [measure_cycle_microseconds(cycles, cycle_count) for cycles in implementations]
        for _ in range(1 + TIMED_ROUND_COUNT)
    ]
    return np.median(rounds[1:], axis=0)  # the first round is a warm-up


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--walkers",
        nargs="+",
        type=int,
        choices=CYCLES_BY_WALKER_COUNT,
        default=list(CYCLES_BY_WALKER_COUNT),
        help="population sizes (default: all)",
    )
    options = parser.parse_args()
    print_header(["Walkers", "fmc, µs/cycle", "NumPy, µs/cycle", "Ratio"], text_column_count=0)
    for walker_count in options.walkers:
        fmc_time, numpy_time = compare_implementations(walker_count)
        ratio = fmc_time / numpy_time
        print_row([walker_count, round(fmc_time), round(numpy_time), f"{ratio:.2f}"])


if __name__ == "__main__":
    main()
