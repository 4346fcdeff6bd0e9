import fmc
from tests.engine_helpers import make_walkers


def test_keep_best_prefers_higher_score_then_earlier_time():
    memory = fmc.Memory()
    offers = [(1, 5), (0, 1), (1, 5), (1, 4), (2, 9)]
    stored = [
        memory.keep_best("key", make_walkers([[0]], [score], times=[time]))
        for score, time in offers
    ]
    assert stored == [True, False, False, True, True]
    assert memory["key"].scores == 2
