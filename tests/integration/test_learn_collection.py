import signal
import tracemalloc
from itertools import count

import gymnasium
import numpy as np
import pytest

import fmc
from fmc import learn

pytestmark = [pytest.mark.requires("minari"), pytest.mark.usefixtures("datasets")]


def load_and_verify_dataset(dataset_id):
    """Assert that each episode replays in the recovered environment, and return the dataset."""
    import minari

    dataset = minari.load_dataset(dataset_id)
    env = dataset.recover_environment()
    metadata = dataset.storage.get_episode_metadata(range(len(dataset)))
    for episode, entry in zip(dataset, metadata, strict=True):
        env.reset(seed=entry["seed"])
        observations, rewards, terminations, _, _ = zip(
            *map(env.step, episode.actions), strict=True
        )
        assert rewards == tuple(episode.rewards)
        assert terminations == tuple(episode.terminations)
        assert episode.terminations[-1] or episode.truncations[-1]
        if isinstance(episode.observations, np.ndarray):
            np.testing.assert_array_equal(observations, episode.observations[1:])
    return dataset


@pytest.mark.parametrize(
    ("env", "options", "shape"),
    [
        ("MsPacman", {"horizon": 90, "budget": 300}, (128,)),
        ("MsPacman", {"horizon": 90, "budget": 300, "noise": 0.2}, (128,)),
        ("Pong", {"horizon": 9, "policy": "random", "observations": "pixels"}, (210, 160, 3)),
        ("CartPole-v1", {"horizon": 5, "budget": 50, "observations": "pixels"}, (400, 600, 3)),
        ("Pendulum-v1", {"horizon": 20, "budget": 1000, "noise": 0.3}, (3,)),
        ("FrozenLake-v1", {"budget": 500}, ()),
        ("Blackjack-v1", {"policy": lambda observation: int(observation[0] < 17)}, None),
    ],
)
def test_dataset_replays_in_its_recovered_environment(env, options, shape):
    collection = learn.collect(env, "test/run-v0", 2, rng=0, **options)
    dataset = load_and_verify_dataset("test/run-v0")
    assert collection.scores == pytest.approx([episode.rewards.sum() for episode in dataset])
    assert dataset.observation_space.shape == shape
    assert not collection.interrupted
    row_count = len(learn.read_dataset("test/run-v0").observations)
    assert row_count == collection.steps == dataset.total_steps


def test_noise_lowers_the_scores_and_workers_do_not_change_them():
    def collect_scores(**options):
        options |= {"horizon": 100, "budget": 5000, "rng": 0, "overwrite": True}
        return learn.collect("CartPole-v1", "cart-v0", 3, **options).scores

    assert collect_scores() == [100] * 3
    noisy_scores = collect_scores(noise=0.4)
    assert np.mean(noisy_scores) < 70
    assert collect_scores(noise=0.4, workers=2) == noisy_scores


def test_noise_is_the_fraction_of_stored_random_actions():
    learn.collect("Pendulum-v1", "pendulum-v0", 20, policy=lambda _: [0.0], noise=0.3, rng=0)
    assert np.mean(learn.read_dataset("pendulum-v0").actions != 0) == pytest.approx(0.3, abs=0.05)


def test_peak_memory_does_not_grow_with_the_episode_count():
    def measure_peak_bytes(episode_count):
        options = {"policy": "random", "observations": "pixels", "horizon": 30, "overwrite": True}
        tracemalloc.start()
        try:
            learn.collect("Pong", "pixels-v0", episode_count, **options)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    learn.collect("Pong", "pixels-v0", 1, policy="random", horizon=1)  # completes the lazy imports
    assert measure_peak_bytes(6) < 1.1 * measure_peak_bytes(1)


def test_episode_above_the_memory_limit_is_rejected_before_any_write(datasets):
    with pytest.raises(fmc.InputError, match=r"limit is 4 GiB\. Reduce horizon"):
        learn.collect("Pong", "pong-v0", observations="pixels", horizon=10**6)
    assert not list(datasets.glob("*"))


def test_interrupt_keeps_the_completed_episodes():
    step_indices = count()

    def interrupt_third_episode(observation):
        if next(step_indices) == 25:
            signal.raise_signal(signal.SIGINT)
        return 0

    collection = learn.collect(
        "MountainCar-v0", "car-v0", 5, policy=interrupt_third_episode, horizon=10
    )
    assert collection.interrupted
    assert len(load_and_verify_dataset("car-v0")) == 2


def test_modified_environment_instance_reaches_the_workers():
    env = gymnasium.make("MountainCar-v0", max_episode_steps=30)
    env.unwrapped.force = 0.1
    assert max(learn.collect(env, "strong-v0", 2, budget=500, rng=0, workers=2).scores) > -30
