import numpy as np
import pytest

from fmc.critics.visits import VisitCounter

KEYS = np.random.default_rng(0).integers(-500, 500, 5000) << 40


@pytest.fixture
def visits():
    counter = VisitCounter()
    for keys in np.split(KEYS, 50):
        counter.add_visits(keys)
    counter.apply_decay(0.5)
    return counter


def test_counts_survive_table_growth_and_decay(visits):
    keys, counts = np.unique(KEYS, return_counts=True)
    np.testing.assert_allclose(visits[keys], counts / 2)
    assert visits[np.array([3])] == 0


def test_negligible_counts_are_dropped(visits):
    for _ in range(200):
        visits.apply_decay(0.5)
    keys, _ = visits.get_items()
    assert keys.size == 0


def test_state_round_trip_preserves_counts_and_increment(visits):
    restored = VisitCounter()
    restored.set_state(visits.get_state())
    for counter in (visits, restored):
        counter.add_visits(KEYS[:10])
    np.testing.assert_array_equal(restored[KEYS], visits[KEYS])


@pytest.mark.parametrize(
    "change", [{"capacity": 512}, {"capacity": 5000}, {"capacity": 2**40}, {"keys": KEYS[:3]}]
)
def test_inconsistent_state_is_rejected(visits, change):
    with pytest.raises(ValueError, match="visit table"):
        VisitCounter().set_state(visits.get_state() | change)
