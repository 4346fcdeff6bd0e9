import pytest

from fmc import InputError
from fmc.behavior.trajectories import read_trajectories


def write_files(directory, contents_by_name):
    for name, contents in contents_by_name.items():
        (directory / name).write_bytes(contents)
    return [directory / name for name in contents_by_name]


def test_files_are_sorted_naturally_and_columns_are_matched_by_name(tmp_path):
    contents = {
        "run10.csv": b"Y,Note,X,Time\n1,good,2,0\n",
        "run9.csv": b"step,x,y,reward\n0,3,4,1.5\n1,5,6,2\n",
        "run11.csv": b"7,8\n",
    }
    first, second, third = read_trajectories(write_files(tmp_path, contents)).values()
    assert first.states.tolist() == [[3, 4], [5, 6]]
    assert first.score == 3.5
    assert second.states.tolist() == [[2, 1]]
    assert second.score is None
    assert third.states.tolist() == [[7, 8]]


def test_error_names_files_with_different_columns(tmp_path):
    paths = write_files(tmp_path, {"a.csv": b"x,y\n1,2\n", "b.csv": b"x,z\n1,2\n"})
    with pytest.raises(InputError, match=r"b\.csv has the columns x, z, and .*a\.csv has x, y"):
        read_trajectories(paths)


def test_error_names_a_truncated_array(tmp_path):
    with pytest.raises(InputError, match=r"truncated\.npy is damaged"):
        read_trajectories(write_files(tmp_path, {"truncated.npy": b"\x93NUMPY"}))


@pytest.mark.parametrize(
    "text",
    [
        "time,pos,vel,reward\ns,m,m/s,points\n0,1,2,3\n1,4,5,6\n",
        "time,pos,vel,reward\ns,1,1,-\n0,1,2,3\n1,4,5,6\n",
        "time,pos,vel,reward\nticks,furlongs,knots,coins\n0,1,2,3\n1,4,5,6\n",
        "Time (s),pos,vel,Reward [points]\n0,1,2,3\n1,4,5,6\n",
        "time,pos,vel,reward\n0,1,2,3\n1,4,5,6\nTotal,5,7,9\n",
        "# time,pos,vel,reward\n0,1,2,3\n1,4,5,6\n",
        "time,pos,vel,reward,event\n0,1,2,3,\n1,4,5,6,\n",
        "time,pos,vel,reward,event\n0,1,2,3\n1,4,5,6,hit wall 2\n",
        "time,event,pos,vel,reward\n0,lap 1,1,2,3\n1,2nd lap,4,5,6\n",
        "time,pos,vel,reward,Notes\n0,1,2,3,42\n1,4,5,6,see run 7\n",
        "pos,vel,reward,a,b,c,d\n1,2,3,w,x,y,z\n4,5,6,,,,\n",
    ],
)
def test_units_and_notes_give_the_result_of_the_clean_file(tmp_path, text):
    [run] = read_trajectories(write_files(tmp_path, {"run.csv": text.encode()})).values()
    assert run.states.tolist() == [[1, 2], [4, 5]]
    assert run.score == 9
    assert run.feature_names == ("pos", "vel")
