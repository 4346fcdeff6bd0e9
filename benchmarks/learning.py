"""Benchmarks of dataset collection, probes as critics, and task inference.

They require the `learn` extra. Without arguments, all of them run.

python benchmarks/learning.py [memory] [pong] [acrobot] [adapt]
"""

import os
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import partial
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import gymnasium
import numpy as np

import fmc
from fmc import learn
from fmc.envs import registry
from fmc.parallel.workers import map_in_order

WORKERS = 2
EVALUATION_SEEDS = range(100, 110)
DECISION_BUDGET = 30
REFIT_EPISODES = 32
REFIT_NOISE = 0.03
TRAINING_SEEDS = range(3)
REPORTED_EPISODE_INDICES = [0, 1, 4, 9]


@dataclass(frozen=True)
class CriticBenchmark:
    """An environment, the options of its initial dataset, and the horizon of its evaluation."""

    env_id: str
    env_kwargs: dict[str, Any]
    collect_options: dict[str, Any]
    evaluation_horizon: int
    has_rallies: bool


PONG = CriticBenchmark(
    "ALE/Pong-v5",
    env_kwargs={"frameskip": 4, "repeat_action_probability": 0.0, "obs_type": "ram"},
    collect_options={"episodes": 24, "horizon": 2000, "noise": 0.1},
    evaluation_horizon=1000,
    has_rallies=True,
)
ACROBOT = CriticBenchmark(
    "Acrobot-v1",
    env_kwargs={},
    collect_options={"episodes": 40, "budget": 50_000, "noise": 0.2},
    evaluation_horizon=500,
    has_rallies=False,
)


def create_one_step_planner(
    benchmark: CriticBenchmark, critic: fmc.Critic | None, seed: int
) -> tuple[gymnasium.Env[Any, Any], fmc.Planner]:
    env = registry.make_env(registry.resolve_id(benchmark.env_id), benchmark.env_kwargs)
    env = gymnasium.wrappers.TimeLimit(env, benchmark.evaluation_horizon)
    return env, fmc.Planner(env, budget=DECISION_BUDGET, depth=1, critic=critic, rng=seed)


def run_episode(benchmark: CriticBenchmark, critic: fmc.Critic | None, seed: int) -> float:
    env, planner = create_one_step_planner(benchmark, critic, seed)
    env.reset(seed=seed)
    score = 0.0
    while True:
        _, reward, terminated, truncated, _ = env.step(planner.act())
        score += float(reward)
        if terminated or truncated:
            return score


def refit_probe(benchmark: CriticBenchmark, survey: learn.Survey, dataset_id: str) -> learn.Probe:
    """Fit a probe on the episodes of a planner that uses the best probe of `survey`."""
    best = survey.best
    critic = learn.probe_critic(best.probe, survey.network, best.layer)
    env, planner = create_one_step_planner(benchmark, critic, seed=0)
    learn.collect(env, dataset_id, REFIT_EPISODES, policy=planner.act, noise=REFIT_NOISE, rng=1)
    recording = learn.read_dataset(dataset_id)
    features = learn.activations(survey.network, best.layer, recording.observations)
    returns = learn.discounted_returns(
        recording.rewards, recording.episodes, cut=benchmark.has_rallies
    )
    return learn.ridge_probe(features, returns)


def measure_critics(benchmark: CriticBenchmark) -> None:
    """Print the metrics of each probe, and the planner's score with each critic."""
    name = registry.get_short_name(benchmark.env_id).lower()
    dataset_id = f"{name}/noisy-v0"
    learn.collect(benchmark.env_id, dataset_id, rng=0, workers=WORKERS, **benchmark.collect_options)
    survey = learn.probe_layers(learn.read_dataset(dataset_id), rng=0)
    for row in survey.rows():
        print(" | ".join(row))

    create_critic = partial(learn.probe_critic, network=survey.network, layer=survey.best.layer)
    critics = {
        "no critic": None,
        "probe": create_critic(survey.best.probe),
        "flipped": create_critic(replace(survey.best.probe, gain=-1)),
        "refitted": create_critic(refit_probe(benchmark, survey, f"{name}/on-policy-v0")),
    }
    for label, critic in critics.items():
        jobs = [(benchmark, critic, seed) for seed in EVALUATION_SEEDS]
        scores = list(map_in_order(run_episode, jobs, WORKERS))
        standard_error = np.std(scores, ddof=1) / np.sqrt(len(scores))
        print(f"{name}, {label}: {np.mean(scores):.1f} ± {standard_error:.1f}", scores, flush=True)


def measure_posterior(family: learn.Family, posterior_type: str) -> None:
    """Print the held-out returns for every training seed, and two variants for the last one."""
    evaluate = partial(learn.adapt, workers=WORKERS)
    returns = []
    for seed in TRAINING_SEEDS:
        start_time = perf_counter()
        posterior: learn.Posterior
        if posterior_type == "learned":
            posterior = learn.train_posterior(family, rng=seed)
        else:
            posterior = learn.GridPosterior(family)
        training_seconds = perf_counter() - start_time
        returns.append(evaluate(posterior, rng=seed).returns[REPORTED_EPISODE_INDICES])
    print(
        f"{family.name}, {posterior_type}: {np.mean(returns, axis=0).round(2)}; "
        f"tenth {np.round(returns, 2)[:, -1]}; trained in {training_seconds:.0f} s"
    )
    stepwise = evaluate(posterior, episodes=5, passes=2, update="step", rng=0)
    outside = evaluate(posterior, "outside", passes=2, rng=0)
    print(f"  each step: {stepwise.returns.round(2)}; outside: {outside.returns[-1]:.2f}")


def measure_adaptation() -> None:
    for family in (learn.point_robot(), learn.target_speed()):
        for posterior_type in ("grid", "learned"):
            measure_posterior(family, posterior_type)


def measure_peak_memory() -> None:
    """Print the peak resident memory of `fmc collect` for two dataset sizes."""
    for episode_count in (2, 20):
        command = (
            f"collect Pong --dataset-id pong/pixels-v{episode_count} --observations pixels "
            f"--policy random --horizon 500 --episodes {episode_count}"
        )
        process = subprocess.Popen([sys.executable, "-m", "fmc", *command.split()])
        _, _, usage = os.wait4(process.pid, 0)
        print(f"{episode_count} episodes: peak {usage.ru_maxrss / 1024:.0f} MiB")


def main() -> None:
    benchmarks = {
        # This runs first, because a child's peak memory includes this process's size at the fork.
        "memory": measure_peak_memory,
        "pong": partial(measure_critics, PONG),
        "acrobot": partial(measure_critics, ACROBOT),
        "adapt": measure_adaptation,
    }
    with TemporaryDirectory() as dataset_directory:
        os.environ["MINARI_DATASETS_PATH"] = dataset_directory
        for name in sys.argv[1:] or benchmarks:
            benchmarks[name]()


if __name__ == "__main__":
    main()
