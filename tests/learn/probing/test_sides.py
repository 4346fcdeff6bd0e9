import numpy as np

from fmc.learn.probing.sides import PONG_SIDES, find_builtin_sides


def test_pong_mirror_is_an_involution_that_swaps_the_players():
    ram = np.arange(128, dtype=np.uint8)[None]
    mirrored = PONG_SIDES.mirror(ram)
    assert mirrored[0, [49, 58, 50, 51, 21, 13]].tolist() == [207, 198, 51, 50, 60, 14]
    np.testing.assert_array_equal(PONG_SIDES.mirror(mirrored), ram)
    assert PONG_SIDES.groups(np.vstack([ram, mirrored])).tolist() == [0, 3]


def test_sides_are_built_in_only_for_pong_ram():
    assert find_builtin_sides("ALE/Pong-v5", (128,)) is PONG_SIDES
    assert find_builtin_sides("ALE/Pong-v5", (210, 160, 3)) is None
    assert find_builtin_sides(None, (128,)) is None
