import pytest

from fmc.planning.decision_budget import DecisionBudgets


@pytest.mark.parametrize(("max_steps", "expected_limit"), [(None, 180), (50, 50)])
def test_timed_limit_converges_to_nine_tenths_of_the_measured_rate(max_steps, expected_limit):
    budgets = DecisionBudgets(max_steps, seconds=2)
    for _ in range(30):
        budget = budgets.create_budget()
        budget.charge_steps(budget.limit, fault_count=1)
        budgets.record_decision(budget, seconds=budget.spent / 100)
    assert budgets.create_budget().limit == expected_limit
    assert budgets.totals.faults == 30
