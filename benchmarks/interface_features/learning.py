"""Dataset collection, probing and task inference."""

from timing import instrument_function, measure_seconds

import fmc
from fmc import learn
from fmc.learn.meta_rl import latent
from interface_features.measurement import (
    ATARI_ID,
    PLOTTING_MODULE,
    WORKER_COUNT,
    Measurement,
    instrument_simulator,
    time_command,
    time_game_loading,
    time_imports,
)

RANDOM_EPISODE_STEPS = 500
PLANNED_EPISODE_BUDGET = 20_000
POSTERIOR_TRAINING_STEPS = 300
EXTRA_EVALUATION_COUNT = 2  # the comparisons that `fmc adapt` runs after the held-out tasks
MAX_EXTRA_PASSES = 2


def measure_datasets(size):
    episode_count = size.select_value(4, 100)
    with instrument_simulator(ATARI_ID) as timer:
        seconds = measure_seconds(
            learn.collect,
            ATARI_ID,
            "random-v0",
            episode_count,
            policy="random",
            horizon=RANDOM_EPISODE_STEPS,
            rng=0,
            overwrite=True,
        )
    # Making and resetting the game each load its ROM, so one load is half of that time.
    baseline = timer.seconds + (episode_count + 1) * time_game_loading() / 2
    yield Measurement("collect, random", seconds, baseline, "emulator")

    with instrument_simulator("Acrobot-v1") as timer:
        fmc.plan("Acrobot-v1", budget=PLANNED_EPISODE_BUDGET, rng=0)
    baseline = time_imports("gymnasium", "minari") + episode_count * timer.seconds / WORKER_COUNT
    seconds = time_command(
        f"collect Acrobot --dataset-id planned-v0 --episodes {episode_count} "
        f"--budget {PLANNED_EPISODE_BUDGET} --overwrite --workers {WORKER_COUNT}"
    )
    yield Measurement(f"fmc collect, {WORKER_COUNT} workers", seconds, baseline, "simulator")

    dataset = learn.read_dataset("planned-v0")
    baseline = measure_seconds(learn.imitate, dataset, rng=0)
    seconds = measure_seconds(learn.probe_layers, dataset, rng=0)
    yield Measurement("probe_layers", seconds, baseline, "training")
    seconds = time_command("probe planned-v0 --report report.html --overwrite")
    baseline += time_imports("torch._dynamo", "minari", PLOTTING_MODULE)
    yield Measurement("fmc probe", seconds, baseline, "training")


def measure_adapt(size):
    passes = size.select_value(1, 10)
    posterior = learn.train_posterior(learn.target_speed(), POSTERIOR_TRAINING_STEPS, rng=0)
    posterior.save("weights.npz", overwrite=True)
    with instrument_function(latent, "evaluate_mlp") as timer:
        seconds = measure_seconds(learn.adapt, posterior, passes=passes, rng=0)
    yield Measurement("adapt", seconds, timer.seconds, "network inference")

    total_passes = passes + EXTRA_EVALUATION_COUNT * min(passes, MAX_EXTRA_PASSES)
    baseline = time_imports(PLOTTING_MODULE) + timer.seconds / passes * total_passes / WORKER_COUNT
    seconds = time_command(
        f"adapt target-speed --weights weights.npz --passes {passes} --report report.html "
        f"--overwrite --workers {WORKER_COUNT}"
    )
    yield Measurement(f"fmc adapt, {WORKER_COUNT} workers", seconds, baseline, "network inference")
