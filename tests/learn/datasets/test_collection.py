import pytest

import fmc
from fmc import learn

pytestmark = pytest.mark.requires("minari")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dataset_id": "../up-v0"}, "name and a version"),
        ({"dataset_id": "cart"}, "name and a version"),
        ({"noise": 2}, "noise can be at most 1, not 2"),
        ({"policy": "greedy"}, "policy must be"),
        ({"policy": "random", "budget": 100}, "budget applies only to planned"),
        ({"policy": "random", "noise": 0.5}, "noise=0.5 does not apply"),
        ({"observations": "ram"}, "vector or pixels"),
        ({"env": 3}, "env must be"),
    ],
)
def test_invalid_arguments_are_rejected_before_any_write(options, message, datasets):
    with pytest.raises(fmc.InputError, match=message):
        learn.collect(**{"env": "CartPole-v1", "dataset_id": "cart-v0"} | options)
    assert not list(datasets.glob("*"))


def test_callback_receives_the_progress_and_can_stop_the_collection(datasets):
    progress = []

    def stop_after_two_episodes(collection):
        progress.append((collection.steps, collection.interrupted))
        return len(collection.scores) == 2

    options = {"policy": "random", "horizon": 4, "callback": stop_after_two_episodes}
    assert not learn.collect("MountainCar-v0", "car-v0", 5, **options).interrupted
    assert progress == [(4, False), (8, False)]
