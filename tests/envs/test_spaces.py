import numpy as np
import pytest
from gymnasium import spaces

from fmc import InputError
from fmc.envs.spaces import ActionCodec, create_observation_encoder


def test_composite_action_round_trips_through_a_row():
    space = spaces.Dict(
        a=spaces.MultiDiscrete([3, 4], start=[1, -1]),
        b=spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, (1,))]),
    )
    codec = ActionCodec(space)
    assert codec.space.low.tolist() == [1, -1, 0, 0]
    assert codec.space.high.tolist() == [3, 2, 1, 1]
    assert codec.space.integer_mask.tolist() == [True, True, True, False]
    rows = np.array([[1, 2, 0, 0.5], [3, -1, 1, 0.25]])
    assert all(map(space.contains, codec.decode_actions(rows)))
    np.testing.assert_array_equal(codec.encode_actions(codec.decode_to_array(rows)), rows)


@pytest.mark.parametrize(
    ("space", "message"), [(spaces.Text(3), "no fixed size"), (spaces.Discrete(10**6), "at most")]
)
def test_unsupported_action_space_is_rejected(space, message):
    with pytest.raises(InputError, match=message):
        ActionCodec(space)


def test_image_is_subsampled_in_every_channel():
    image = np.broadcast_to(np.arange(3, dtype=np.uint8), (210, 160, 3))
    features = create_observation_encoder(spaces.Box(0, 255, image.shape, np.uint8))([image])
    assert 900 < features.shape[1] <= 1024
    assert features.dtype == np.uint8
    assert set(features[0]) == {0, 1, 2}


def test_text_is_hashed_to_one_feature():
    encode = create_observation_encoder(spaces.Tuple([spaces.Discrete(3), spaces.Text(3)]))
    features = encode([(2, "ab"), (2, "ab"), (2, "ba")])
    assert features[:, 0].tolist() == [2, 2, 2]
    assert features[0, 1] == features[1, 1] != features[2, 1]
