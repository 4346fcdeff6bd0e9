"""The range of action repeats for Atari games."""

MIN_REPEAT_FRAMES = 6
MAX_REPEAT_FRAMES = 30


def compute_repeat_range(frameskip: int) -> tuple[int, int]:
    """Return the minimum and maximum action repeat, in steps of `frameskip` frames."""
    return (
        max(1, round(MIN_REPEAT_FRAMES / frameskip)),
        max(1, round(MAX_REPEAT_FRAMES / frameskip)),
    )
