import json

import pytest

import fmc
from fmc import learn

pytestmark = pytest.mark.requires("minari")


@pytest.fixture(autouse=True)
def data_directory(datasets):
    learn.collect("CartPole-v1", "cart-v0", 3, policy="random", horizon=2, rng=0)
    return datasets / "cart-v0/data"


def test_leading_episodes_are_read_with_one_row_per_step():
    recording = learn.read_dataset("cart-v0", episodes=2)
    assert recording.episodes.tolist() == [0, 0, 1, 1]
    assert recording.observations.shape == (4, 4)
    assert recording.env_id == "CartPole-v1"
    assert recording.where(recording.episodes == 1).observations.shape == (2, 4)


def test_tuple_observations_are_flattened():
    collection = learn.collect("Blackjack-v1", "blackjack-v0", 2, policy="random", rng=0)
    assert learn.read_dataset("blackjack-v0").observations.shape == (collection.steps, 3)


def test_unknown_id_is_reported_with_the_local_ids():
    with pytest.raises(fmc.InputError, match="Local datasets: cart-v0"):
        learn.read_dataset("other-v0")


def test_dataset_without_spaces_is_rejected_instead_of_importing_its_environment(data_directory):
    path = data_directory / "metadata.json"
    metadata = json.loads(path.read_text())
    del metadata["action_space"]
    path.write_text(json.dumps(metadata))
    with pytest.raises(fmc.InputError, match="does not record"):
        learn.read_dataset("cart-v0")


@pytest.mark.parametrize("name", ["observations", "infos/extra"])
def test_array_that_declares_more_data_than_it_stores_is_rejected(data_directory, name):
    import h5py

    with h5py.File(data_directory / "main_data.hdf5", "a") as file:
        file["episode_0"].pop(name, None)
        file["episode_0"].create_dataset(name, (10**10, 4), "f4", chunks=True)
    with pytest.raises(fmc.InputError, match="more than the file stores"):
        learn.read_dataset("cart-v0")
