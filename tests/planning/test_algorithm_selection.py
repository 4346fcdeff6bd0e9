from dataclasses import replace

import numpy as np
import pytest

from fmc import InputError
from fmc.planning.algorithm_selection import AlgorithmOptions, select_algorithm
from fmc.spec import describe_environment
from tests.planning.simulators import Line

DISCRETE = describe_environment(Line().simulator)
VECTOR = describe_environment(Line(is_discrete=False).simulator)
BODY = replace(VECTOR, feature_count=11)
TABULAR = replace(DISCRETE, stochastic=True)
NOISY = replace(TABULAR, tabular=False, observation_dtype=np.dtype(float))
REPLAYED = replace(DISCRETE, restores_by_replay=True, has_replay_costs=True)


def make_plan_options(*arguments, **fields):
    return AlgorithmOptions(arguments=frozenset(arguments), **{"steps_per_decision": 100} | fields)


def make_planner_options(*arguments, **fields):
    return AlgorithmOptions(closed_loop=True, arguments=frozenset(arguments), **fields)


@pytest.mark.parametrize(
    ("spec", "options", "expected"),
    [
        (DISCRETE, make_plan_options(), "swarm"),
        (TABULAR, make_plan_options(), "swarm"),
        (VECTOR, make_plan_options(), "swarm"),
        (BODY, make_plan_options(), "icem"),
        (BODY, make_plan_options(steps_per_decision=99), "swarm"),
        (BODY, make_plan_options(steps_per_decision=None), "swarm"),
        (BODY, make_plan_options("policy", "critic", has_value_critic=True), "icem"),
        (BODY, make_plan_options("critic"), "swarm"),
        (BODY, make_plan_options("distance"), "swarm"),
        (BODY, make_plan_options("islands"), "swarm"),
        (replace(BODY, restores_by_replay=True), make_plan_options(), "swarm"),
        (replace(BODY, objective_count=2), make_plan_options(), "swarm"),
        (DISCRETE, make_plan_options(algorithm="value_iteration"), "value_iteration"),
        (DISCRETE, make_planner_options(), "swarm"),
        (DISCRETE, make_planner_options(mispredicts=True), "rollout"),
        (DISCRETE, make_planner_options("distance", mispredicts=True), "swarm"),
        (REPLAYED, make_planner_options(), "rollout"),
        (VECTOR, make_planner_options(), "icem"),
        (VECTOR, make_planner_options("critic"), "swarm"),
        (VECTOR, make_planner_options("textbook"), "swarm"),
        (replace(VECTOR, stochastic=True), make_planner_options(), "icem"),
        (TABULAR, make_planner_options(), "value_iteration"),
        (TABULAR, make_planner_options("critic", "distance", "n_walkers"), "value_iteration"),
        (TABULAR, make_planner_options("policy"), "rollout"),
        (TABULAR, make_planner_options("critic", has_value_critic=True), "rollout"),
        (TABULAR, make_planner_options("policy", "distance"), "swarm"),
        (NOISY, make_planner_options(), "rollout"),
        (NOISY, make_planner_options("selection"), "swarm"),
    ],
)
def test_selected_algorithm(spec, options, expected):
    assert select_algorithm(spec, options) == expected


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        (DISCRETE, make_plan_options(algorithm="icem"), "needs a Box"),
        (VECTOR, make_plan_options(algorithm="value_iteration"), "needs discrete actions"),
        (VECTOR, make_plan_options("cells", "config", algorithm="icem"), "use cells or config"),
        (VECTOR, make_plan_options("critic", algorithm="icem"), "other than a value function"),
        (VECTOR, make_plan_options(algorithm="icem", steps_per_decision=None), "needs a horizon"),
        (VECTOR, make_plan_options(algorithm="icem", steps_per_decision=1), "needs a budget"),
        (REPLAYED, make_plan_options(algorithm="rollout"), "without replay"),
        (REPLAYED, make_planner_options("distance"), "cannot use distance.*without replay"),
        (TABULAR, make_planner_options("policy", algorithm="value_iteration"), "use policy"),
    ],
)
def test_conflict_is_refused_with_its_cause(spec, options, message):
    with pytest.raises(InputError, match=message):
        select_algorithm(spec, options)
