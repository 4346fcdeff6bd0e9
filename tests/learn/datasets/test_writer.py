from unittest.mock import Mock

import numpy as np
import pytest

import fmc
from fmc import learn

pytestmark = pytest.mark.requires("minari")


@pytest.fixture(autouse=True)
def original(datasets):
    learn.collect("CartPole-v1", "cart-v0", 3, policy="random", rng=0)
    return learn.read_dataset("cart-v0")


def test_dataset_is_replaced_only_with_overwrite_and_a_complete_episode(original):
    with pytest.raises(fmc.InputError, match="already exists"):
        learn.collect("CartPole-v1", "cart-v0", 1, policy="random")
    with pytest.raises(fmc.InputError, match=r"0\.5 is not in Discrete"):
        learn.collect("CartPole-v1", "cart-v0", 1, policy=lambda _: 0.5, overwrite=True)
    np.testing.assert_equal(learn.read_dataset("cart-v0"), original)
    learn.collect("CartPole-v1", "cart-v0", 1, policy="random", overwrite=True)
    assert set(learn.read_dataset("cart-v0").episodes) == {0}


def test_failed_write_restores_the_previous_dataset(original, monkeypatch, datasets):
    monkeypatch.setattr("h5py.Group.create_dataset", Mock(side_effect=OSError("disk full")))
    with pytest.raises(OSError, match="disk full"):
        learn.collect("CartPole-v1", "cart-v0", 1, policy="random", overwrite=True)
    np.testing.assert_equal(learn.read_dataset("cart-v0"), original)
    assert [path.name for path in datasets.iterdir()] == ["cart-v0"]
