"""Migrations of the plan checkpoint format."""

from typing import Any

from fmc.storage.migrations import Contents, episode
from fmc.storage.migrations.components import (
    ComponentMigration,
    KeyMap,
    rename_keys,
    tag_dict,
    tag_object,
)
from fmc.storage.migrations.swarm import migrate_summary, migrate_swarm
from fmc.storage.serialization import UNCHANGED
from fmc.utils.types import Array

# The fields of `SwarmSearchConfig` that each version 1 switch controlled.
_CONFIG_FIELDS = {
    "elite": ["elitism"],
    "branching": ["action_branching", "correlated_noise"],
    "thrift": ["duplicate_pruning", "adaptive_population", "breadth_first"],
    "seats": ["niche_selection"],
    "autofire": ["autofire"],
    "archive": ["go_explore"],
    "tempo": ["adaptive_action_repeat"],
    "novelty": ["novelty_critic"],
    "omens": ["death_prediction"],
    "rewind": ["backtracking"],
}
_SEARCH_KEYS: KeyMap = {
    "swarm": "swarm",
    "pace": "schedule",
    "_setbacks": "backtracking",
    "_seats": "normalizer",
    "expeditions": "go_explore",
    "_sized": "is_sized",
    "_losses": "loss_count",
    "_has_gained": "has_gained",
    "_most_useful": "max_useful_size",
    "_stranded": "is_exhausted",
} | dict.fromkeys(("additions", "hold", "judge", "home"))
_SCHEDULE_KEYS: KeyMap = {
    "wanted": "target_size",
    "struggling": "has_backtracked",
    "is_comfortable": "has_budget_slack",
    "_end": "end_time",
    "_longest_hold": "longest_repeat",
    "_furthest": "furthest_time",
    "_planned": "planned_cost",
    "_spent": "actual_cost",
} | dict.fromkeys(("_replay_rate", "budget", "_horizon", "n_walkers", "even_width", "move_cost"))
# "seen", "hopeful" and "helpless" were intermediate results, which each step computes anew.
_CRITIC_KEYS: KeyMap = {
    "critic": "user_critic",
    "novelty": "novelty",
    "omens": "death_predictor",
    "influence": "ram_statistics",
    "inert_steps": "inert_step_count",
    "_futile": "ineffective_action_counts",
} | dict.fromkeys(("_swarm", "_thrift", "seen", "hopeful", "helpless"))
_NORMALIZER_KEYS: KeyMap = {"_spreads": "deviation_sum", "_steps": "step_count"}
_BACKTRACKING_KEYS: KeyMap = {
    "rewinder": "history",
    "greed": "reward_exponent_scale",
    "_obstacle": "failure_time",
    "_met_at": "simulated_at_failure",
    "_patience_with_losses": "loss_retry_moves",
    "_endings": "game_over_count",
    "_best_ending": "best_final_score",
} | dict.fromkeys(("_swarm", "pace", "_judge", "_additions", "_hold", "kept"))
# "_times" repeated the keys of the snapshots.
_HISTORY_KEYS: KeyMap = {
    "_failures": "failure_times",
    "_first_try": "base_backoff",
    "_last_try": "last_backoff",
} | dict.fromkeys(("_swarm", "_hold", "_past", "_times"))
_GO_EXPLORE_KEYS: KeyMap = {
    "archive": "archive",
    "_allowance": "exploration_budget",
    "_since": "simulated_at_event",
    "_gains": "gain_count",
    "_to_beat": "best_score",
} | dict.fromkeys(("_swarm", "_move_cost", "_waiting"))
_GO_EXPLORE_MEMORY_KEYS = {"players": "suspended", "gainers": "last_gain"}
_ARCHIVE_KEYS: KeyMap = {
    "cells": "cells",
    "visits": "visit_counts",
    "_keys": "keys",
    "_draws": "sample_counts",
    "_memory": None,
}
_RECEDING_HORIZON_KEYS: KeyMap = {
    "_rollouts": "controller",
    "_actions": "actions",
    "_score": "score",
    "_simulated": "spent",
    "_faults": "faults",
    "_over": "has_ended",
} | dict.fromkeys(("environment", "_budget", "_horizon"))
# "_seen" held the observations of the first decision, which the outlier penalty has summarized.
_ICEM_KEYS: KeyMap = {
    "_setting": "parts",
    "_plan": "best_sequence",
    "_center": "previous_mean",
    "_familiar": "outlier_penalty",
    "_past": "history",
    "_can_fall": "can_terminate",
    "_usual_reward": "reward_scale",
} | dict.fromkeys(("_stochastic", "_environment", "_rng", "_replays", "_longest", "_box", "_seen"))
_PART_KEYS: KeyMap = {"rng": "rng", "policy": "policy", "critic": "critic"} | dict.fromkeys(
    ("environment", "distance", "depth")
)
_PENALTY_KEYS: KeyMap = {
    "_count": "update_count",
    "_mean": "mean",
    "_variance": "variance",
    "_floor": "variance_floor",
}


def migrate_version_1(header: dict[str, Any], arrays: dict[str, Array]) -> Contents:
    """Version 2 names the algorithm and its settings, and stores declared state."""
    algorithm = "swarm" if "owner" in header["searches"][0] else "icem"
    problem = _migrate_problem(header["problem"], algorithm)
    episode_header, arrays = episode.migrate_version_1(header["episode"], arrays)
    searches = []
    for index, stored in enumerate(header["searches"]):
        migration = ComponentMigration(arrays[f"search_{index}"])
        if algorithm == "swarm":
            search = migrate_summary(stored, _migrate_swarm_search(stored["owner"], migration))
            search["parts"]["critic"] = problem["critic"]
        else:
            search = {"state": _migrate_receding_horizon(migration.migrate_value(stored))}
        searches.append(search)
        arrays[f"search_{index}"] = migration.get_block()
    episode_header["algorithm"] = algorithm
    return header | {"problem": problem, "episode": episode_header, "searches": searches}, arrays


def _migrate_problem(problem: dict[str, Any], algorithm: str) -> dict[str, Any]:
    switches = problem.pop("additions")
    is_textbook = len(switches) == len(_CONFIG_FIELDS)
    disabled = [field for switch in switches for field in _CONFIG_FIELDS[switch]]
    if is_textbook:
        disabled.append("truncation_selection")
    if algorithm == "icem":
        problem["distance"] = None  # version 1 ignored it
    return problem | {
        "algorithm": algorithm,
        "textbook": is_textbook,
        "config": sorted(disabled),
        "selection": None,
        "reward_exponent": 1 if "elite" in switches and not is_textbook else None,
        "distance_exponent": None,
    }


def _migrate_swarm_search(stored: Any, migration: ComponentMigration) -> Any:
    search = rename_keys(stored, _SEARCH_KEYS)
    swarm = migrate_swarm(search.pop("swarm"), migration)
    search = {key: migration.migrate_value(value) for key, value in search.items()}
    analyzer = rename_keys(swarm["critic"], _CRITIC_KEYS)
    swarm["critic"] = analyzer.pop("user_critic")
    critic = {key: analyzer.pop(key) for key in ("novelty", "death_predictor")}
    trend = {key: search.pop(key) for key in ("loss_count", "has_gained")}
    normalizer = search.pop("normalizer")
    normalizer = normalizer and tag_object(rename_keys(normalizer, _NORMALIZER_KEYS))

    # Version 1 stored the memories of the components by their index in the swarm's list.
    memories = swarm["memories"]["list"]

    def take_memory(index: int) -> Any:
        memory = memories[index]
        memories[index] = UNCHANGED
        return memory

    backtracking = rename_keys(search["backtracking"], _BACKTRACKING_KEYS)
    history = rename_keys(backtracking["history"], _HISTORY_KEYS) | {"snapshots": take_memory(0)}
    backtracking |= {"history": tag_object(history), "candidates": take_memory(1)}
    if search["go_explore"] is not None:
        go_explore = rename_keys(search["go_explore"], _GO_EXPLORE_KEYS)
        archive = rename_keys(go_explore["archive"], _ARCHIVE_KEYS) | {"memory": take_memory(2)}
        memory = {_GO_EXPLORE_MEMORY_KEYS[key]: batch for key, batch in take_memory(3)["dict"]}
        go_explore |= {"archive": tag_object(archive), "memory": tag_dict(memory)}
        search["go_explore"] = tag_object(go_explore)
    components = {
        "schedule": rename_keys(search["schedule"], _SCHEDULE_KEYS),
        "trend": trend,
        "analyzer": analyzer,
        "critic": critic,
        "strategy": {"normalizer": normalizer},
        "backtracking": backtracking,
        "swarm": swarm,
    }
    return tag_object(search | {key: tag_object(value) for key, value in components.items()})


def _migrate_receding_horizon(stored: Any) -> Any:
    search = rename_keys(stored, _RECEDING_HORIZON_KEYS)
    controller = rename_keys(search["controller"], _ICEM_KEYS)
    parts = rename_keys(controller.pop("parts"), _PART_KEYS)
    reward_scale = controller.pop("reward_scale")
    penalty = controller.pop("outlier_penalty")
    if penalty is not None:
        penalty = tag_object(rename_keys(penalty, _PENALTY_KEYS) | {"reward_scale": reward_scale})
    evaluator = {"outlier_penalty": penalty, "can_terminate": controller.pop("can_terminate")}
    for action in search["actions"]["list"]:
        action["array"][1].insert(0, 1)  # the shape of a batch of one
    search["rng"] = parts.pop("rng")
    search["parts"] = tag_dict(parts | {"distance": None, "selection": None})
    search["controller"] = tag_object(controller | {"evaluator": tag_object(evaluator)})
    search["budget"] = tag_object({"spent": search.pop("spent"), "faults": search.pop("faults")})
    return tag_object(search)


MIGRATIONS = {1: migrate_version_1}
