import math

from fmc.budget import SimulationBudget


def test_charge_accumulates_steps_and_faults():
    budget = SimulationBudget(10)
    budget.charge_steps(3)
    budget.charge_steps(4, fault_count=2)
    assert budget.remaining == 3
    assert budget.get_state() == {"spent": 7, "faults": 2}


def test_expired_deadline_applies_after_first_charge():
    budget = SimulationBudget(10, deadline=-math.inf)
    assert budget.remaining == 10
    budget.charge_steps(1)
    assert budget.remaining == 0
