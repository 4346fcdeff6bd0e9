from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import pytest

from fmc import InputError, Swarm
from fmc.selection import Ancestors, FmcCloning, MaskSelection, NoCloning, TruncationSelection
from tests.engine_helpers import AnnealedResampling, relativize_reference


@dataclass
class ConstantRule:
    result: object

    def select_ancestors(self, candidates, rng):
        return self.result


def run_cycle(swarm, **outcome_fields):
    move = swarm.propose()
    return swarm.absorb(move, swarm.environment.step(*move)._replace(**outcome_fields))


def assert_diagnostics_describe_population(swarm, rule_name):
    selection = swarm.walkers.selection
    assert selection is swarm.moved.selection
    assert selection.rule == rule_name
    np.testing.assert_array_equal(swarm.walkers.nodes, swarm.moved.nodes[selection.sources])
    np.testing.assert_array_equal(swarm.walkers.states, swarm.moved.states[selection.sources])


@pytest.mark.parametrize("elite", [False, True])
def test_fmc_cloning_matches_published_formulas(plane, elite):
    data_rng = np.random.default_rng(1)
    weights = data_rng.random(50)
    dead = data_rng.random(50) < 0.2
    exponents = {"reward_exponent": 2, "distance_exponent": 1.5}
    swarm = Swarm(plane, 50, critic=lambda _: weights, elite=elite, rng=0, **exponents)
    move = swarm.propose()
    outcome = plane.step(*move)._replace(dead=dead)
    uniforms = deepcopy(swarm.rng).random((3, 50))
    step = swarm.absorb(move, outcome)

    living = np.flatnonzero(~dead)
    companions, rivals = living[(uniforms[:2] * len(living)).astype(int)]
    distances = np.linalg.norm(outcome.observations - outcome.observations[companions], axis=1)
    virtual_rewards = relativize_reference(outcome.rewards) ** 2
    virtual_rewards *= relativize_reference(distances) ** 1.5 * weights
    probabilities = np.clip((virtual_rewards[rivals] - virtual_rewards) / virtual_rewards, 0, 1)
    probabilities[dead] = 1
    if elite:
        probabilities[living[outcome.rewards[living].argmax()]] = 0
    sources = np.where(uniforms[2] < probabilities, rivals, np.arange(50))

    selection = swarm.moved.selection
    np.testing.assert_array_equal(selection.companions, companions)
    np.testing.assert_array_equal(selection.rivals, rivals)
    np.testing.assert_allclose(selection.distances, distances)
    np.testing.assert_allclose(selection.virtual_rewards, virtual_rewards)
    np.testing.assert_allclose(selection.clone_probs, probabilities)
    np.testing.assert_array_equal(selection.sources, sources)
    assert step.cloned == (sources != np.arange(50)).mean()
    assert step.alive == pytest.approx(len(living) / 50)


def test_clone_frequencies_match_clone_probs(plane):
    swarm = Swarm(plane, 20_000, elite=False, rng=0)
    swarm.step()
    probabilities = swarm.walkers.clone_probs
    cloned = swarm.walkers.selection.sources != np.arange(20_000)
    bins = np.digitize(probabilities, [1e-9, 0.25, 0.5, 0.75, 1])
    for index in range(6):
        expected = probabilities[bins == index].mean()
        assert cloned[bins == index].mean() == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize("rule_type", [FmcCloning, NoCloning, AnnealedResampling])
def test_diagnostics_describe_applied_selection(plane, rule_type):
    swarm = Swarm(plane, 16, selection=rule_type(), rng=0)
    for _ in range(5):
        step = swarm.step()
        assert_diagnostics_describe_population(swarm, rule_type.__name__)
        assert step.cloned == (swarm.walkers.selection.sources != np.arange(16)).mean()


def test_clone_replaces_population_and_diagnostics(plane):
    swarm = Swarm(plane, 4, rng=0)
    swarm.step()
    virtual_rewards = swarm.moved.selection.virtual_rewards
    swarm.clone(np.array([3, 3, 0]))
    assert_diagnostics_describe_population(swarm, "clone")
    selection = swarm.moved.selection
    assert selection.sources.tolist() == [3, 3, 0]
    assert selection.clone_probs.tolist() == [0, 1, 1, 0]
    assert selection.rivals is None
    np.testing.assert_array_equal(selection.virtual_rewards, virtual_rewards)
    with pytest.raises(InputError, match=r"sources must give.*from 0 to 3"):
        swarm.clone(np.array([4]))


def test_discarded_candidates_have_no_offspring(plane):
    swarm = Swarm(plane, 4, rng=0)
    move = swarm.propose()
    swarm.apply_move(move, plane.step(*move))
    swarm.discard_candidates(swarm.score_candidates(), swarm.start)
    assert swarm.moved.selection.rule == "restart"
    assert swarm.moved.selection.sources.size == 0
    assert swarm.moved.clone_probs.tolist() == [1, 1, 1, 1]
    assert swarm.walkers.times.tolist() == [0]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (NoCloning(), [0, 1, 2, 3]),
        (MaskSelection(np.array([False, True, False, True])), [1, 3]),
        (TruncationSelection(np.array([9, 1, 2, 2]), np.arange(4) > 0, 2), [2, 3]),
    ],
)
def test_deterministic_rules_choose_expected_ancestors(plane, rule, expected):
    swarm = Swarm(plane, 4, selection=rule, elite=False, rng=0)
    run_cycle(swarm, dead=np.arange(4) == 1)
    assert swarm.walkers.selection.sources.tolist() == expected


@pytest.mark.parametrize("size", [1, 3, 9])
def test_rule_can_change_population_size(plane, size):
    swarm = Swarm(plane, 4, selection=ConstantRule(Ancestors([0] * size)), rng=0)
    swarm.step()
    assert swarm.n_walkers == size
    assert_diagnostics_describe_population(swarm, "ConstantRule")
    assert swarm.step().simulated == 4 + size


@pytest.mark.parametrize(
    ("indices", "elite", "expected"),
    [
        ([0, 0, 0, 0], False, [0, 0, 0, 0]),
        ([0, 0, 0, 0], True, [0, 0, 2, 0]),
        ([0, 1], True, [0, 2]),
        ([2, 0, 0, 0], True, [2, 0, 0, 0]),
    ],
)
def test_elitism_keeps_best_living_walker_under_custom_rule(plane, indices, elite, expected):
    result = Ancestors(np.array(indices))
    swarm = Swarm(plane, 4, selection=ConstantRule(result), elite=elite, rng=0)
    run_cycle(swarm, rewards=np.array([0.0, 1, 2, 3]), dead=np.arange(4) == 3)
    assert swarm.walkers.selection.sources.tolist() == expected
    assert_diagnostics_describe_population(swarm, "ConstantRule")
    assert result.indices.tolist() == indices


def test_reported_diagnostics_become_arrays_and_reflect_elitism(plane):
    rule = ConstantRule(Ancestors([0, 0, 0], clone_probs=[0, 0.5, 1], rivals=[1, 0, 0]))
    swarm = Swarm(plane, 3, selection=rule, rng=0)
    run_cycle(swarm, rewards=np.array([0.0, 1, 2]))
    assert swarm.walkers.clone_probs.tolist() == [0, 0.5, 0]
    assert swarm.walkers.selection.rivals.tolist() == [1, 0, 0]


def test_diagnostics_do_not_alias_buffer_of_rule(plane):
    indices = np.arange(3)
    swarm = Swarm(plane, 3, selection=ConstantRule(Ancestors(indices)), rng=0)
    swarm.step()
    indices[:] = 0
    assert_diagnostics_describe_population(swarm, "ConstantRule")


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (np.arange(4), r"must return fmc\.selection\.Ancestors"),
        (Ancestors(np.empty(0, int)), "one or more integer indices"),
        (Ancestors([4]), "from 0 to 3"),
        (Ancestors([-1]), "from 0 to 3"),
        (Ancestors([0.0]), "integer indices"),
        (Ancestors(np.ones(4, bool)), "integer indices"),
        (Ancestors([[0]]), "integer indices"),
        (Ancestors([0], clone_probs=np.zeros(1)), r"clone_probs of shape \(1,\), not \(4,\)"),
        (Ancestors([0], rivals=np.zeros(5)), r"rivals of shape \(5,\)"),
    ],
)
def test_invalid_result_names_rule(plane, result, message):
    with pytest.raises(InputError, match=f"The selection ConstantRule.*{message}"):
        Swarm(plane, 4, selection=ConstantRule(result)).step()


@pytest.mark.parametrize("selection", [FmcCloning, "fmc", lambda candidates, rng: None])
def test_selection_must_be_rule_instance(plane, selection):
    with pytest.raises(InputError, match="select_ancestors method"):
        Swarm(plane, selection=selection)
