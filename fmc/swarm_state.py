"""Conversion of a swarm, or of the search that owns one, to and from the contents of a file."""

from collections import defaultdict
from dataclasses import fields
from typing import Any, Protocol

import numpy as np

from fmc.injection import find_detached_walkers
from fmc.memory import Memory
from fmc.replay import replay_moves
from fmc.spec import EnvironmentSpec
from fmc.storage.archive import read_archive, write_archive
from fmc.storage.checkpoint import compute_checksum, get_component_name
from fmc.storage.serialization import Decoder, Encoder, validate_keys
from fmc.tree import START, Tree
from fmc.utils.types import Array, PathLike
from fmc.utils.validation import InputError
from fmc.walkers import Selection, Transition, Walkers

FORMAT_VERSION = 2
_MAX_MEMORIES = 100_000
_COLUMN_NAMES = [
    field.name for field in fields(Walkers) if field.name not in ("states", "node_stamps")
]
_SUMMARY_KEYS = ("state", "encoded_states", "memory_count", "parts", "state_format")


class CheckpointMismatchError(Exception):
    """The stored state belongs to another simulator or to other parts."""


class StorableSwarm(Protocol):
    """The attributes of `Swarm` that this module reads."""

    environment: Any
    spec: EnvironmentSpec
    tree: Tree
    start: Walkers
    memories: list[Memory]
    ancestry: bool
    cumulative: bool
    policy: Any
    distance: Any
    critic: Any
    selection: Any

    @property
    def best(self) -> Walkers: ...


def save_swarm(swarm: StorableSwarm, path: PathLike, overwrite: bool) -> None:
    header, block = pack_state(swarm, swarm)
    write_archive(path, "swarm", FORMAT_VERSION, header, {"block": block}, overwrite)


def load_swarm(swarm: StorableSwarm, path: PathLike) -> None:
    with read_archive(path, "swarm", FORMAT_VERSION) as (header, arrays):
        try:
            unpack_state(swarm, swarm, header, arrays["block"])
        except CheckpointMismatchError as error:
            raise InputError(f"{path} holds another swarm: {error}.") from None


def get_supplied_objects(environment: Any, spec: EnvironmentSpec) -> list[Any]:
    """Return the objects that come with the call rather than from the file."""
    wrapped_environment = getattr(environment, "environment", None)
    return [environment, wrapped_environment, spec, spec.policy, spec.distance]


def pack_state(swarm: StorableSwarm, owner: object) -> tuple[dict[str, Any], Array]:
    """Return the JSON and the bytes of `owner`: the swarm itself, or an object that holds it."""
    state_indices: dict[int, int] = {}  # by id, because clones share a state
    distinct_states: list[Any] = []
    replayed_nodes: set[int] = set()

    def encode_walkers(walkers: Walkers) -> dict[str, Any]:
        columns = {name: getattr(walkers, name) for name in _COLUMN_NAMES}
        columns["selection"] = walkers.selection and walkers.selection._asdict()
        if swarm.ancestry and walkers.origin == swarm.tree.mark:
            # Stamps are not stored, so a walker whose path was pruned is stored without a node.
            columns["nodes"] = np.where(
                find_detached_walkers(walkers, swarm.tree), -1, walkers.nodes
            )
        if walkers.states.dtype != object or not len(walkers):
            return columns | {"states": walkers.states, "state_indices": None}
        if not swarm.spec.has_state_codec:
            replayed_nodes.update(columns["nodes"].tolist())
            return columns | {"states": None, "state_indices": None}
        for state in walkers.states:
            if state_indices.setdefault(id(state), len(distinct_states)) == len(distinct_states):
                distinct_states.append(state)
        indices = np.array([state_indices[id(state)] for state in walkers.states], int)
        return columns | {"states": None, "state_indices": indices}

    encoder = Encoder(
        get_supplied_objects(swarm.environment, swarm.spec), {Walkers: encode_walkers}
    )
    header = {
        "state": encoder.encode(owner, "swarm"),
        "encoded_states": encoder.encode(
            [swarm.environment.encode_state(state) for state in distinct_states], "a state"
        ),
        "memory_count": len(swarm.memories),
        "parts": _describe_parts(swarm),
        "state_format": swarm.spec.state_format,
    }
    if replayed_nodes and not _has_paths_from_start(swarm, np.array([*replayed_nodes])):
        raise InputError(
            "Cannot store states that have no path from the start. Give the environment "
            "encode_state(state) and decode_state(data), or keep the ancestry."
        )
    return header, encoder.get_block()


def unpack_state(swarm: StorableSwarm, owner: object, header: dict[str, Any], block: Array) -> None:
    """Restore a newly built `owner`. States that cannot be decoded are rebuilt from their paths."""
    validate_keys(header, _SUMMARY_KEYS, "the swarm")
    start = swarm.start
    parts = _describe_parts(swarm)
    validate_keys(header["parts"], parts, "the swarm's parts")
    for name, description in parts.items():
        stored_description = header["parts"][name]
        if stored_description != description:
            raise CheckpointMismatchError(f"its {name} was {stored_description}, not {description}")
    can_decode = header["state_format"] == swarm.spec.state_format
    encoded_states = Decoder(block).decode(header["encoded_states"]) if can_decode else []
    states = np.fromiter((swarm.environment.decode_state(data) for data in encoded_states), object)
    batches: list[Walkers] = []

    def decode_walkers(columns: dict[str, Any]) -> Walkers:
        validate_keys(columns, [*_COLUMN_NAMES, "states", "state_indices"], "a batch of walkers")
        indices = columns.pop("state_indices")
        if indices is not None and can_decode:
            columns["states"] = states[indices]
        columns["selection"] = columns["selection"] and Selection(**columns["selection"])
        walkers = Walkers(**columns)
        batches.append(walkers)
        return walkers

    if header["memory_count"] > _MAX_MEMORIES:
        raise ValueError(f"it claims {header['memory_count']:,} memories")
    swarm.memories += [Memory() for _ in range(header["memory_count"] - len(swarm.memories))]
    decoder = Decoder(block, decode_walkers)
    decoder.decode(header["state"], owner, "swarm")
    _rebind_trees(decoder.restored_objects, swarm.tree)
    swarm.tree.validate_structure()
    for batch in batches:
        if batch.origin in (0, swarm.tree.mark):
            batch.node_stamps = int(swarm.tree.stamps[START])  # all restored nodes have this stamp
    stateless_batches = [batch for batch in batches if batch.states is None]
    # Some path is always replayed if possible, which shows whether this is the same simulator.
    if stateless_batches or _has_paths_from_start(swarm, swarm.best.nodes):
        _rebuild_states(swarm, start, stateless_batches or [swarm.best])


def _rebind_trees(restored_objects: list[Any], tree: Tree) -> None:
    """Replace with `tree` each reference of a restored object to a tree that was not restored.

    The parts that are passed to `Swarm.load` are built before the loaded swarm's tree exists.
    """
    restored_trees = {item for item in restored_objects if isinstance(item, Tree)}
    for item in restored_objects:
        for name, value in getattr(item, "__dict__", {}).items():
            if isinstance(value, Tree) and value not in restored_trees:
                vars(item)[name] = tree


def _has_paths_from_start(swarm: StorableSwarm, nodes: Array) -> bool:
    return swarm.ancestry and bool(
        (nodes >= 0).all() and (swarm.tree.find_roots(nodes) == START).all()
    )


def _rebuild_states(swarm: StorableSwarm, start: Walkers, batches: list[Walkers]) -> None:
    """Replay the paths of `batches`, check the results, and fill in the missing states."""
    replayed = _replay_subtree(swarm, start, np.concatenate([batch.nodes for batch in batches]))
    for batch in batches:
        columns = zip(*(replayed[node][:3] for node in batch.nodes.tolist()), strict=True)
        states, observations, cum_rewards = map(np.concatenate, columns)
        finite = np.isfinite(batch.scores)
        for stored, actual in (
            (batch.observations, observations),
            (batch.cum_rewards, cum_rewards),
        ):
            if not np.allclose(stored[finite], actual[finite], equal_nan=True):
                raise CheckpointMismatchError(
                    "its paths no longer lead to the same states and rewards"
                )
        if batch.states is None:
            batch.states = states


def _replay_subtree(swarm: StorableSwarm, start: Walkers, nodes: Array) -> dict[int, Transition]:
    """Return the state and cumulative reward at each of `nodes`. No move is replayed twice."""
    tree = swarm.tree
    children = defaultdict(list)
    for node in np.flatnonzero(tree.get_ancestor_mask(nodes))[1:].tolist():
        children[int(tree.parents[node])].append(node)
    required_nodes = set(nodes.tolist())
    replayed = {START: Transition(start.states, start.observations, start.cum_rewards)}
    pending = [(START, child) for child in children[START]]
    while pending:
        parent, node = pending.pop()
        chain = [node]  # extended up to the next branching node or leaf
        while len(children[chain[-1]]) == 1:
            chain += children[chain[-1]]
        steps = replay_moves(
            swarm.environment, replayed[parent], tree.actions[chain], tree.steps[chain], False
        )
        for node, (outcome, score, _) in zip(chain, steps, strict=True):
            if node in required_nodes or node == chain[-1]:
                replayed[node] = outcome._replace(rewards=score) if swarm.cumulative else outcome
        pending += [(chain[-1], child) for child in children[chain[-1]]]
    return replayed


def _describe_parts(swarm: StorableSwarm) -> dict[str, str | None]:
    return {
        "policy": get_component_name(swarm.policy),
        "distance": get_component_name(swarm.distance),
        "critic": get_component_name(swarm.critic),
        "selection": get_component_name(swarm.selection),
        "start": compute_checksum(swarm.start.observations),
    }
