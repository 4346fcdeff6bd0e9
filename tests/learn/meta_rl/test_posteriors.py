import numpy as np
import pytest

from fmc import learn
from tests.learn.helpers import create_line_family


def test_grid_posterior_matches_the_conjugate_gaussian_posterior():
    # 200 transitions on 2,001 tasks also require several chunks.
    family = create_line_family(
        reward=lambda tasks, states, actions: tasks[:, 0], grid=np.linspace(-1, 1, 2001)
    )
    rng = np.random.default_rng(0)
    rewards = rng.normal(0.3, 0.5, 200)
    context = learn.Context(np.zeros((200, 1)), np.zeros(200, int), rewards)
    belief = learn.GridPosterior(family, error=0.5).belief(context, rng)
    assert belief.mean == pytest.approx([rewards.mean()])
    assert belief.variance == pytest.approx([0.5**2 / 200])


def test_sample_frequencies_match_the_weights():
    belief = learn.Belief(np.eye(3), np.log([1, 2, 7]) - 1000)
    rng = np.random.default_rng(0)
    assert belief.weights == pytest.approx([0.1, 0.2, 0.7])
    frequencies = np.mean([belief.draw(rng) for _ in range(2000)], axis=0)
    assert frequencies == pytest.approx([0.1, 0.2, 0.7], abs=0.03)
