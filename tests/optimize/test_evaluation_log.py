import numpy as np

from fmc.optimize.evaluation_log import EvaluationCache, EvaluationLog, LogEntry

XS = np.array([[1.0, 2.0], [3.0, 4.0], [1.0, 2.0]])


def create_log():
    log = EvaluationLog(2)
    log.append_batch(XS, np.array([5.0, np.inf, 7.0]))
    log.append_entry(LogEntry(123, -1.0, None))
    return log


def fill_values(cache, xs):
    values = np.zeros(len(xs))
    cache.fill_values(xs, values, np.zeros(len(xs), bool))
    return values.tolist()


def test_bytes_round_trip():
    log = EvaluationLog(2)
    log.append_bytes(create_log().export_bytes())
    np.testing.assert_equal(log.export_arrays(), create_log().export_arrays())
    np.testing.assert_array_equal(log.get_points(), XS)
    assert len(log) == 4 and log.count_failures() == 1


def test_resampled_point_has_the_mean_of_its_values():
    x, mean = create_log().find_resampled_point()
    assert x.tolist() == [1, 2] and mean == 6
    assert EvaluationLog(2).find_resampled_point() is None


def test_cache_serves_each_value_once_and_in_order():
    cache = EvaluationCache(create_log())
    assert fill_values(cache, XS[[0, 0, 0]]) == [5, 7, 0] and cache.unreplayed_count == 2


def test_drained_values_are_still_served_on_request():
    cache = EvaluationCache(create_log())
    fill_values(cache, XS[:1])
    assert [entry.value for entry in cache.drain_unreplayed(2, keep_serving=True)] == [np.inf, 7]
    assert cache.unreplayed_count == 0 and fill_values(cache, XS[:1]) == [7]
