import pytest

import fmc
from fmc import learn
from tests.learn.helpers import create_line_family

POSTERIOR = learn.GridPosterior(create_line_family())


def test_result_is_indexed_by_pass_task_and_episode():
    fractions = []
    result = learn.adapt(POSTERIOR, episodes=3, passes=2, rng=0, callback=fractions.append)
    assert result.scores.shape == result.successes.shape == (2, 2, 3)
    assert result.means[:, :, -1, 0].round().tolist() == [[-3, 2], [-3, 2]]
    assert [paths[-1][-1, 0] for paths in result.paths] == [-3, 2]
    assert result.success[-1] == 1
    assert fractions == [0.25, 0.5, 0.75, 1]


@pytest.mark.parametrize(
    ("tasks", "message"),
    [("test", "one of training, held_out"), ([[1, 2]], "1 parameters, not 2"), ([], "at least")],
)
def test_invalid_tasks_are_rejected(tasks, message):
    with pytest.raises(fmc.InputError, match=message):
        learn.adapt(POSTERIOR, tasks)
