"""Time each feature through each of its interfaces, against a baseline. Requires every extra.

A baseline is the time of unavoidable work, such as simulation, or that of another library. Python
calls are timed in this process, after their kernels are loaded. Commands run in a new process, and
their baselines include the imports that they cannot avoid.
"""

import argparse
import os
from contextlib import chdir
from tempfile import TemporaryDirectory

import numpy as np
from interface_features import behavior, learning, optimization, planning, startup
from interface_features.measurement import ATARI_ID, Size
from markdown_table import print_header, print_row

import fmc
from fmc import learn
from fmc.envs.problems import create_problem

FEATURES = {
    "start": startup.measure_startup,
    "atari": planning.measure_atari,
    "gym": planning.measure_gymnasium,
    "checkpoint": planning.measure_checkpoint,
    "minimize": optimization.measure_minimize,
    "explore": behavior.measure_explore,
    "compare": behavior.measure_compare,
    "datasets": learning.measure_datasets,
    "adapt": learning.measure_adapt,
    "dashboard": startup.measure_dashboard,
}


def load_kernels():
    """Make one small call of each kind, so that no measurement includes loading or compilation."""
    fmc.plan(ATARI_ID, horizon=300, checkpoint="warm-up.ckpt")
    fmc.plan("Swimmer-v5", horizon=5, budget=1000)
    fmc.explore("Acrobot-v1", epochs=1, budget=3000)
    fmc.minimize(create_problem("Rosenbrock", 3).fun, bounds=[(-5, 5)] * 3)
    fmc.BehaviorSpace(1).fit([np.eye(2)])
    learn.collect("CartPole-v1", "warm-up-v0", 2, policy="random")
    learn.imitate(learn.read_dataset("warm-up-v0"), steps=1)
    learn.discounted_returns([1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", choices=FEATURES, help="default: all")
    parser.add_argument(
        "--sizes", nargs="+", type=Size, choices=list(Size), default=list(Size), help="default: all"
    )
    options = parser.parse_args()
    titles = ["Feature", "Interface", "Size", "Baseline", "Seconds", "Baseline seconds"]
    print_header(titles, text_column_count=4)
    with TemporaryDirectory() as working_directory, chdir(working_directory):
        os.environ["MINARI_DATASETS_PATH"] = working_directory
        load_kernels()
        for feature in options.features or FEATURES:
            for size in options.sizes:
                for interface, seconds, baseline_seconds, baseline_name in FEATURES[feature](size):
                    timings = [f"{seconds:.3g}", f"{baseline_seconds:.3g}"]
                    print_row([feature, interface, size, baseline_name, *timings])


if __name__ == "__main__":
    main()
