import pytest

from fmc.planning.swarm_search.population_size import PopulationSizeSchedule
from fmc.planning.swarm_search.useful_size import compute_size_after_step


@pytest.mark.parametrize("budget", [100, 777, 3000, 500_000])
def test_budget_lasts_exactly_to_the_horizon(budget):
    schedule = PopulationSizeSchedule(budget, 100, None, 1)
    remaining = budget
    for time in range(100):
        size = schedule.compute_size(remaining, time, None, must_finish=True)
        assert 1 <= size <= remaining
        if time < 95:
            assert size == pytest.approx(budget / 100, rel=0.25, abs=2)
        schedule.record_move(size, time + 1, 1)
        remaining -= size
    assert remaining <= 0.001 * budget


def test_size_is_limited_by_the_useful_size_unless_it_is_fixed():
    assert PopulationSizeSchedule(3000, 100, None, 1).compute_size(3000, 0, 8, True) == 8
    assert PopulationSizeSchedule(3000, 100, 51, 1).compute_size(3000, 0, 8, True) == 51


def test_fixed_size_shrinks_to_reserve_the_steps_to_the_horizon():
    schedule = PopulationSizeSchedule(3000, 100, 50, 1)
    assert schedule.compute_size(100, 0, None, must_finish=True) == 1
    assert schedule.compute_size(100, 0, None, must_finish=False) == 50


def test_constant_size_accounts_for_restores_by_replay():
    assert PopulationSizeSchedule(6000, 10, None, 1).compute_constant_size() == 600
    assert PopulationSizeSchedule(6000, 10, None, 1, True).compute_constant_size() == 100


@pytest.mark.parametrize(
    ("inert_step_count", "is_breadth_first", "expected"),
    [(0, False, 30), (0, True, 60), (1, False, 11), (3, False, 5)],
)
def test_useful_size_shrinks_while_actions_have_no_effect(
    inert_step_count, is_breadth_first, expected
):
    assert compute_size_after_step(10, inert_step_count, is_breadth_first) == expected
