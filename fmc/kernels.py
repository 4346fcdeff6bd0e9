"""The arithmetic of the cycle, as pure functions that take their random numbers as arguments."""

import math

import numpy as np

from fmc.utils.jit import compile_kernel
from fmc.utils.types import Array

_MIN_Z_SCORE = -700.0  # exp() underflows to 0 not far below this
_MIN_VIRTUAL_REWARD = 1e-300  # avoids a division by zero
_MAX_ADMISSION_RATIO = 1.1
_FNV_OFFSET_BASIS = -0x340D631B7BDDDCDB  # as a signed 64-bit integer
_FNV_PRIME = 0x100000001B3


@compile_kernel
def compute_z_scores(values: Array) -> Array:
    """Return z-scores. +inf maps to one above the finite scores, and NaN and -inf to one below."""
    low = np.inf
    high = -np.inf
    finite_count = 0
    for value in values:
        if np.isfinite(value):
            low = min(low, value)
            high = max(high, value)
            finite_count += 1
    z = np.empty(len(values))
    z_low = 0.0
    z_high = 0.0
    total = 0.0
    # Mapping the halved values onto [0, 1] first tolerates large offsets and values near overflow.
    span = high / 2 - low / 2
    for i in range(len(z)):
        z[i] = (values[i] / 2 - low / 2) / span if span > 0 and np.isfinite(values[i]) else 0.0
        total += z[i]
    if span > 0:
        mean = total / finite_count
        sum_of_squares = 0.0
        for i in range(len(z)):
            sum_of_squares += (z[i] - mean) ** 2 if np.isfinite(values[i]) else 0.0
        scale = 1 / np.sqrt(sum_of_squares / finite_count)
        for i in range(len(z)):
            z[i] = (z[i] - mean) * scale
        z_low = -mean * scale
        z_high = (1 - mean) * scale
    if finite_count < len(z):
        for i in range(len(z)):
            if not np.isfinite(values[i]):
                z[i] = z_high + 1 if values[i] > 0 else z_low - 1
    return z


@compile_kernel
def relativize(values: Array, exponent: float) -> Array:
    """Return exp(z) for z ≤ 0 and 1 + ln(1 + z) elsewhere, raised to `exponent`."""
    z = compute_z_scores(values)
    # A branchless partition by sign avoids one mispredicted branch per value.
    order = np.empty(len(z), np.int32)
    front = 0
    back = len(z) - 1
    for i in range(len(z)):
        order[front] = i
        order[back] = i
        increment = int(z[i] <= 0)
        front += increment
        back -= 1 - increment
    for k in range(front):
        z[order[k]] = np.exp(max(z[order[k]], _MIN_Z_SCORE))
    for k in range(front, len(z)):
        z[order[k]] = 1 + np.log(1 + z[order[k]])
    if exponent != 1:
        for i in range(len(z)):
            z[i] = z[i] * z[i] if exponent == 2 else z[i] ** exponent
    return z


@compile_kernel
def euclidean(observations: Array, others: Array) -> Array:
    """Return the Euclidean distances between matching rows of two `(batch, features)` arrays."""
    distances = np.empty(len(observations))
    for i in range(len(observations)):
        sum_of_squares = 0.0
        for j in range(observations.shape[1]):
            sum_of_squares += (np.float64(observations[i, j]) - np.float64(others[i, j])) ** 2
        distances[i] = np.sqrt(sum_of_squares)
    return distances


@compile_kernel
def hamming(observations: Array, others: Array) -> Array:
    """Return how many features differ between matching rows of two `(batch, features)` arrays."""
    distances = np.empty(len(observations))
    for i in range(len(observations)):
        difference_count = 0
        for j in range(observations.shape[1]):
            difference_count += int(observations[i, j] != others[i, j])
        distances[i] = difference_count
    return distances


@compile_kernel
def draw_companions(dead: Array, uniforms: Array) -> Array:
    """Draw one living walker for each walker. If all are dead, each is its own companion."""
    living_indices = np.empty(len(dead), np.int64)
    living_count = 0
    for i in range(len(dead)):
        living_indices[living_count] = i
        living_count += int(not dead[i])
    companions = np.empty(len(dead), np.int64)
    for i in range(len(dead)):
        companions[i] = living_indices[int(uniforms[i] * living_count)] if living_count else i
    return companions


def compute_reward_scores(cum_rewards: Array, exponents: Array) -> Array:
    """Return ∏ relativize(objective)^exponent over the columns of `(n,)` or `(n, objectives)`."""
    if cum_rewards.ndim == 1:
        return relativize(np.ascontiguousarray(cum_rewards, float), exponents[0])
    columns = np.ascontiguousarray(cum_rewards.T, float)
    return np.prod(list(map(relativize, columns, exponents, strict=True)), axis=0)


@compile_kernel
def advance_step_counts(times: Array, steps: Array, cum_rewards: Array) -> tuple[Array, int, bool]:
    """Return `times + steps`, the sum of `steps`, and whether `cum_rewards` contains a NaN."""
    new_times = np.empty(len(times), np.int64)
    step_count = 0
    has_nan = False
    for i in range(len(times)):
        new_times[i] = times[i] + steps[i]
        step_count += steps[i]
    for reward in cum_rewards.flat:
        has_nan |= reward != reward
    return new_times, step_count, has_nan


def group_by_key(keys: Array) -> tuple[Array, Array]:
    """For each key, return the index of its first occurrence and its rank among equal keys."""
    return _group_sorted_keys(keys, keys.argsort(kind="stable"))


@compile_kernel
def _group_sorted_keys(keys: Array, order: Array) -> tuple[Array, Array]:
    first_indices = np.empty(len(keys), np.int64)
    ranks = np.empty(len(keys), np.int64)
    first_index = 0
    rank = 0
    for i in range(len(order)):
        rank = rank + 1 if i and keys[order[i]] == keys[order[i - 1]] else 0
        first_index = first_index if rank else order[i]
        first_indices[order[i]] = first_index
        ranks[order[i]] = rank
    return first_indices, ranks


def hash_rows(rows: Array) -> Array:
    """Return the 64-bit FNV-1a hash of the bytes of each row. Checkpoints store these hashes."""
    flat_rows = np.ascontiguousarray(rows).reshape(len(rows), math.prod(rows.shape[1:]))
    return _hash_byte_rows(flat_rows.view(np.uint8))


@compile_kernel
def _hash_byte_rows(rows: Array) -> Array:
    hashes = np.empty(len(rows), np.int64)
    for i in range(len(rows)):
        value = _FNV_OFFSET_BASIS
        for j in range(rows.shape[1]):
            value = (value ^ rows[i, j]) * _FNV_PRIME
        hashes[i] = value
    return hashes


@compile_kernel
def find_best_index(scores: Array, excluded: Array) -> int:
    """Return the index of the highest score that is neither excluded nor NaN, or -1."""
    best_index = -1
    best_score = -np.inf
    for i in range(len(scores)):
        is_better = scores[i] > best_score or (best_index < 0 and scores[i] == best_score)
        if is_better and not excluded[i]:
            best_index = i
            best_score = scores[i]
    return best_index


@compile_kernel
def compute_virtual_rewards(
    reward_scores: Array, distance_scores: Array, weights: Array, dead: Array, elite_scores: Array
) -> tuple[Array, Array, int]:
    """Return the virtual rewards, a mask of the walkers that must clone, and the elite's index.

    `weights` is empty without a critic, and `elite_scores` is empty without elitism. A weight of 0
    forces a walker to clone, unless that would force all of them.
    """
    virtual_rewards = np.empty(len(dead))
    vetoed = np.empty(len(dead), np.bool_)
    has_survivor = False
    for i in range(len(dead)):
        weight = weights[i] if len(weights) else 1.0
        virtual_rewards[i] = reward_scores[i] * distance_scores[i] * weight
        vetoed[i] = dead[i] | (weight == 0)
        has_survivor |= not vetoed[i]
    must_clone = vetoed if has_survivor else dead
    return virtual_rewards, must_clone, find_best_index(elite_scores, must_clone)


@compile_kernel
def draw_clone_sources(
    virtual_rewards: Array, must_clone: Array, elite_index: int, uniforms: Array
) -> tuple[Array, Array, Array]:
    """Return each walker's source, clone probability and rival, given `(2, n)` uniforms."""
    rivals = draw_companions(must_clone, uniforms[0])
    probabilities = np.empty(len(rivals))
    sources = np.empty(len(rivals), np.int64)
    for i in range(len(rivals)):
        gain = virtual_rewards[rivals[i]] - virtual_rewards[i]
        probability = min(max(gain, 0.0) / max(virtual_rewards[i], _MIN_VIRTUAL_REWARD), 1.0)
        probabilities[i] = 1.0 if must_clone[i] else 0.0 if i == elite_index else probability
        sources[i] = i + (rivals[i] - i) * int(uniforms[1, i] < probabilities[i])  # branchless
    return sources, probabilities, rivals


@compile_kernel
def summarize_cycle(dead: Array, sources: Array) -> tuple[float, float]:
    """Return the fraction of walkers that are alive, and of `sources` that name another index."""
    dead_count = 0
    replaced_count = 0
    for i in range(len(dead)):
        dead_count += int(dead[i])
    for i in range(len(sources)):
        replaced_count += int(sources[i] != i)
    return 1 - dead_count / len(dead), replaced_count / len(sources)


def compute_efficiency(reward_scores: Array, distance_scores: Array) -> float:
    """Return ∏(2 − r^r) / ∏(2 − d^r), with the scores r and d each normalized to sum to 1."""
    r = reward_scores / reward_scores.sum()
    d = distance_scores / distance_scores.sum()
    return float(np.exp(np.log((2 - r**r) / (2 - d**r)).sum()))


def compute_admission_probabilities(
    reward_scores: Array, distance_scores: Array, permutation: Array
) -> Array:
    """Return the probability that an injected walker replaces each of its `k` rivals.

    Args:
        reward_scores: `(k + 1,)`, with the injected walker's last.
        distance_scores: `(k,)`: the relativized distances from the rivals to it.
        permutation: A permutation of `range(k)`.
    """
    r = reward_scores / reward_scores.sum()
    d = distance_scores / distance_scores.sum()
    rival_scores = 2 - d ** r[:-1]
    injected_scores = 2 - d[permutation] ** r[-1]
    ratios = (injected_scores - rival_scores) / rival_scores
    return np.sqrt(np.clip(ratios, 0, _MAX_ADMISSION_RATIO))
