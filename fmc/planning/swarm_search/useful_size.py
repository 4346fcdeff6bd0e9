"""The largest population whose walkers would not mostly repeat each other's moves."""

INITIAL_SIZE = 2
RESTART_SIZE = 6
"""The limit after the search continues from one walker."""
_OFFSPRING_PER_WALKER = 3
_BREADTH_FIRST_OFFSPRING_PER_WALKER = 6
_MIN_SIZE = 4
_MIN_INERT_SIZE = 2
_INERT_STEPS_BEFORE_SHRINKING = 3


def compute_size_after_step(
    viable_count: int, inert_step_count: int, is_breadth_first: bool
) -> int:
    """Return the limit after a step that left `viable_count` distinct running walkers.

    `inert_step_count` is the number of consecutive steps on which no action has had an effect.
    """
    if inert_step_count >= _INERT_STEPS_BEFORE_SHRINKING:
        return max(_MIN_INERT_SIZE, viable_count // 2)
    if inert_step_count or not viable_count:
        return max(_MIN_INERT_SIZE, viable_count + 1)
    factor = _BREADTH_FIRST_OFFSPRING_PER_WALKER if is_breadth_first else _OFFSPRING_PER_WALKER
    return max(_MIN_SIZE, factor * viable_count)


def compute_size_after_restart(walker_count: int) -> int:
    """Return the limit after a restart from `walker_count` earlier or imported walkers."""
    return _OFFSPRING_PER_WALKER * walker_count + 1
