import numpy as np
import pytest

from fmc import InputError, Memory, Swarm
from fmc.critics import Basins, Novelty, Omens
from fmc.policies import Branching, Repeated
from tests.compatibility.released_cases import DelayedDeath, make_cart_pole
from tests.engine_helpers import (
    AnnealedResampling,
    assert_file_rejected,
    iterate_key_removals,
    iterate_objects,
    make_walkers,
    read_raw_archive,
    run_steps,
    write_raw_archive,
)
from tests.environments import Plane


class ObjectPlane(Plane):
    """Its states are tuples, so a file stores their paths."""

    def reset(self):
        return self.convert_states(super().reset())

    def step(self, states, actions, repeats):
        return self.convert_states(super().step(np.array(states.tolist()), actions, repeats))

    def convert_states(self, transition):
        return transition._replace(states=np.fromiter(map(tuple, transition.states), object))


class EncodingPlane(ObjectPlane):
    state_format = "1"

    def encode_state(self, state):
        return list(state)

    def decode_state(self, data):
        return tuple(data)


class MirroredPlane(Plane):
    def step(self, states, actions, repeats):
        return super().step(states, -actions, repeats)


class AnnealedNovelty(Novelty):
    """Its attribute `low` has the same name as the key of the inherited `_low`."""

    def __init__(self):
        super().__init__()
        self.low = 1.0

    def __call__(self, walkers):
        self.low *= 0.8
        return super().__call__(walkers) + self.low


class ExplicitBasins(Basins):
    def get_state(self):
        return {"points": self.visited}

    def set_state(self, state):
        self.visited = state["points"]


class RecordingSwarm(Swarm):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.best_scores = []

    def step(self):
        self.best_scores.append(self.best_score)
        return super().step()


class DepthCritic:
    """A user's critic that refers to the swarm's tree."""

    def __init__(self, tree):
        self.tree = tree

    def __call__(self, walkers):
        return [1 + self.tree.trace_path(node).actions.sum() for node in walkers.nodes]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "swarm.npz"


def run_and_save(swarm, path):
    run_steps(swarm, 5)
    swarm.save(path)
    return swarm


def assert_same_continuation(loaded, swarm):
    assert run_steps(loaded, 9) == run_steps(swarm, 9)
    np.testing.assert_array_equal(loaded.walkers.observations, swarm.walkers.observations)
    np.testing.assert_array_equal(loaded.walkers.clone_probs, swarm.walkers.clone_probs)


@pytest.mark.parametrize("make_environment", [Plane, ObjectPlane, EncodingPlane, make_cart_pole])
def test_loaded_swarm_continues_identically(make_environment, path):
    swarm = Swarm(make_environment(), 12, critic=Novelty(), reward_exponent=3, rng=0)
    run_steps(swarm, 2)
    swarm.memories.append(Memory(early=swarm.best, empty=swarm.walkers.where(np.zeros(12, bool))))
    run_and_save(swarm, path)
    loaded = Swarm.load(path, make_environment(), critic=Novelty())
    assert_same_continuation(loaded, swarm)
    assert loaded.memories[0]["early"].scores == swarm.memories[0]["early"].scores
    assert len(loaded.memories[0]["empty"]) == 0


@pytest.mark.parametrize(
    ("name", "part_type"),
    [
        ("selection", AnnealedResampling),
        ("critic", AnnealedNovelty),
        ("critic", ExplicitBasins),
    ],
)
def test_state_of_custom_part_is_restored(plane, path, name, part_type):
    swarm = run_and_save(Swarm(plane, 12, rng=0, **{name: part_type()}), path)
    loaded = Swarm.load(path, plane, **{name: part_type()})
    assert loaded.walkers.selection.rule == swarm.walkers.selection.rule
    assert_same_continuation(loaded, swarm)
    assert_file_rejected(lambda: Swarm.load(path, plane), path, f"{name} was {part_type.__name__}")


def test_attributes_of_swarm_subclass_are_restored(plane, path):
    swarm = run_and_save(RecordingSwarm(plane, 8, reward_exponent=2, rng=0), path)
    loaded = RecordingSwarm.load(path, plane)
    assert_same_continuation(loaded, swarm)
    assert loaded.best_scores == swarm.best_scores


@pytest.mark.parametrize(
    ("name", "make_part"),
    [
        ("policy", lambda swarm: Repeated(Branching(swarm.tree, 3), 1, 2)),
        ("critic", lambda swarm: Omens(swarm.tree, swarm.start.observations, 6)),
        ("critic", lambda swarm: DepthCritic(swarm.tree)),
    ],
)
def test_parts_are_rebound_to_loaded_tree(path, name, make_part):
    swarm = Swarm(DelayedDeath(), 12, rng=0)
    setattr(swarm, name, make_part(swarm))
    run_steps(swarm, 20)
    run_and_save(swarm, path)
    part = make_part(Swarm(DelayedDeath()))
    loaded = Swarm.load(path, DelayedDeath(), **{name: part})
    attributes = vars(part.policy if name == "policy" else part)
    assert any(value is loaded.tree for value in attributes.values())
    assert_same_continuation(loaded, swarm)


def test_nested_swarm_keeps_its_own_tree(plane, path):
    def make_critic():
        critic = AnnealedNovelty()
        critic.inner_swarm = Swarm(plane, 2, rng=0)
        return critic

    run_and_save(Swarm(plane, 4, critic=make_critic(), rng=0), path)
    loaded = Swarm.load(path, plane, critic=make_critic())
    assert loaded.critic.inner_swarm.tree is not loaded.tree


def test_states_of_another_format_are_rebuilt_by_replay(path):
    swarm = run_and_save(Swarm(EncodingPlane(), 12, rng=0), path)
    environment = EncodingPlane()
    environment.state_format = "2"
    environment.decode_state = None
    assert_same_continuation(Swarm.load(path, environment), swarm)


def test_object_states_without_path_cannot_be_saved(path):
    with pytest.raises(InputError, match="no path from the start"):
        run_and_save(Swarm(ObjectPlane(), 4, ancestry=False), path)
    assert not path.exists()


def test_injected_roots_are_saved(plane, path):
    swarm = Swarm(plane, 4, rng=0)
    swarm.inject(make_walkers([[50.0, 0]], [50]))
    run_and_save(swarm, path)
    assert_same_continuation(Swarm.load(path, plane), swarm)


def test_other_dynamics_or_start_is_rejected(plane, path):
    run_and_save(Swarm(plane, 4, rng=0), path)
    assert_file_rejected(lambda: Swarm.load(path, MirroredPlane()), path, "same states")
    start = plane.reset()._replace(observations=np.ones((1, 2)))
    assert_file_rejected(lambda: Swarm.load(path, plane, start=start), path, "its start was")


@pytest.mark.parametrize("fault", ["refers to nodes that do not exist", "has a cycle"])
def test_invalid_tree_is_rejected(plane, path, fault):
    swarm = Swarm(plane, 4, rng=0)
    swarm.step()
    node = swarm.best.nodes[0]
    swarm.tree.parents[node] = node if fault == "has a cycle" else 10**9
    swarm.save(path)
    assert_file_rejected(lambda: Swarm.load(path, plane), path, f"its tree {fault}")


def test_file_cannot_name_class_to_instantiate(plane, path):
    Swarm(plane, 2, rng=0).save(path)
    header, arrays = read_raw_archive(path)
    header["state"]["object"]["critic"] = {"object": {"__class__": "collections.Counter"}}
    write_raw_archive(path, header, arrays)
    with pytest.raises(InputError, match=r"Cannot restore swarm\.critic"):
        Swarm.load(path, plane)


class TestStrictRestore:
    @pytest.fixture
    def header(self, plane, path):
        run_and_save(Swarm(plane, 2, critic=Novelty(), rng=0), path)
        header, self.arrays = read_raw_archive(path)
        return header

    def assert_header_rejected(self, path, header, reason):
        write_raw_archive(path, header, self.arrays)
        with pytest.raises(InputError, match=reason):
            Swarm.load(path, Plane(), critic=Novelty())

    def test_each_missing_state_key_is_error(self, path, header):
        removed_keys = set()
        for key in iterate_key_removals(header["state"]):
            self.assert_header_rejected(path, header, rf"lacks the keys \['{key}'\]")
            removed_keys.add(key)
        assert {"n_steps", "free_nodes", "scaled_counts", "spent", "times"} <= removed_keys

    def test_each_missing_header_key_is_error(self, path, header):
        for mapping in (header, header["parts"]):
            for key in list(mapping):
                value = mapping.pop(key)
                self.assert_header_rejected(path, header, f"'{key}'")
                mapping[key] = value

    def test_unknown_key_in_each_object_is_error(self, path, header):
        mappings = [header, header["parts"], *iterate_objects(header["state"])]
        assert len(mappings) == 8
        for mapping in mappings:
            mapping["extra"] = 0
            self.assert_header_rejected(path, header, r"unknown keys \['extra'\]")
            del mapping["extra"]
        header["state"]["object"]["walkers"]["record"]["dict"].append(["extra", 0])
        self.assert_header_rejected(path, header, r"unknown keys \['extra'\]")
