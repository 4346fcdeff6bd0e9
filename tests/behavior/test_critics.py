import numpy as np
import pytest

import fmc
from fmc import InputError
from fmc.behavior.critics import BehaviorNovelty, TrustRegion, compute_symmetric_kl
from fmc.protocols import TallyCritic
from fmc.storage.serialization import Decoder, Encoder
from tests.engine_helpers import make_walkers

REFERENCE = np.linspace([0, 0], [4, 0], 20)


@pytest.fixture(scope="module")
def space():
    return fmc.BehaviorSpace(2, rng=0).fit([REFERENCE, REFERENCE + 1])


def test_symmetric_kl_matches_closed_form():
    standard_normal = np.array([[0.0, 1.0]])
    shifted_normal = np.array([[3.0, 3**2 + 4]])  # mean 3 and variance 4
    expected = ((1 + 9) / 4 + (4 + 9) / 1) / 2 - 1
    assert compute_symmetric_kl(standard_normal, shifted_normal) == pytest.approx(expected, 0.01)


def test_novelty_is_mean_distance_to_ten_nearest_archive_entries():
    archive = np.arange(30.0)[:, None]
    observations = np.array([[-5.0], [14.5], [40.0]])
    critic = BehaviorNovelty("final", 1.0, archive)
    expected = fmc.relativize(np.array([9.5, 2.5, 15.5]))
    np.testing.assert_allclose(critic(make_walkers(observations)), expected)
    assert critic.archive is archive


def test_default_archive_grows_and_is_subsampled_when_full():
    critic = BehaviorNovelty()
    walkers = make_walkers(np.arange(8.0)[:, None])
    critic(walkers)
    assert critic.archive.ravel().tolist() == [0, 2, 4, 6]
    critic.archive = np.zeros((1998, 1))
    critic(walkers)
    assert len(critic.archive) == 1001


def test_only_path_descriptors_require_tallies(space):
    assert not isinstance(BehaviorNovelty("final"), TallyCritic)
    for critic in (
        BehaviorNovelty("gaussian"),
        BehaviorNovelty(space),
        TrustRegion(space, REFERENCE),
    ):
        assert isinstance(critic, TallyCritic)
        with pytest.raises(InputError, match=r"needs fmc\.envs\.Tallied"):
            critic(make_walkers(REFERENCE))


def test_trust_region_uses_prefix_while_running_and_whole_reference_when_done(space):
    critic = TrustRegion(space, REFERENCE, limit=1e-9)
    tallies = np.array([space.tally(REFERENCE[:count]).sum(axis=0) for count in (5, 5, 20)])
    walkers = make_walkers(
        np.zeros((3, 2)),
        cum_rewards=np.column_stack([np.zeros(3), tallies]),
        times=np.array([5, 5, 20]),
        done=np.array([False, True, True]),
    )
    assert critic(walkers).tolist() == [1, 0, 1]


def test_error_names_the_invalid_argument(space):
    for description in "first", np.zeros(2):
        with pytest.raises(InputError, match="description must be"):
            BehaviorNovelty(description)
    with pytest.raises(InputError, match="limit must be a positive number, not 0"):
        TrustRegion(space, REFERENCE, 0)
    with pytest.raises(InputError, match="run reference: it has 1 features"):
        TrustRegion(space, REFERENCE[:, :1])


@pytest.mark.parametrize(
    ("create_critic", "expected_keys"),
    [
        (BehaviorNovelty, {"description", "exponent", "archive", "updates_archive"}),
        (lambda space: TrustRegion(space, REFERENCE), {"space", "limit", "reference_points"}),
        (lambda space: space, {"components", "rng", "mixture"}),
    ],
    ids=["BehaviorNovelty", "TrustRegion", "BehaviorSpace"],
)
def test_stored_state_has_fixed_keys_and_requires_each(space, create_critic, expected_keys):
    encoder = Encoder()
    attributes = encoder.encode(create_critic(space), "critic")["object"]
    assert attributes.keys() == expected_keys
    for missing_key in expected_keys:
        stored = {"object": {key: item for key, item in attributes.items() if key != missing_key}}
        with pytest.raises(ValueError, match=f"lacks the keys.*{missing_key}"):
            Decoder(encoder.get_block()).decode(stored, create_critic(space))
