"""Small files that declare huge contents, and sizes past the limits, fail in bounded memory."""

import subprocess
import sys
import zipfile
from itertools import count

import numpy as np
import pytest

import fmc
from tests.engine_helpers import FIXTURE_DIRECTORY, read_raw_archive, write_raw_archive

# Prints each of its arguments that is accepted, or that exhausts a further 512 MiB.
SCRIPT = """
import resource, sys
from pathlib import Path
import gymnasium, psutil, fmc
from fmc.behavior.trajectories import read_trajectories
from tests.environments import Plane
fmc.plan("Pendulum-v1", horizon=5, budget=50)
fmc.minimize(sum, bounds=[(0, 1)], max_evals=9)
limit = psutil.Process().memory_info().vms + 2**29
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
for call in sys.argv[1:]:
    try:
        eval(call)
        print("accepted:", call)
    except fmc.InputError as error:
        if isinstance(error.__context__, MemoryError):
            print("out of memory:", call)
"""


def write_array_header(file, descriptor, shape):
    np.lib.format.write_array_header_1_0(
        file, {"descr": descriptor, "fortran_order": False, "shape": shape}
    )


@pytest.mark.skipif(sys.platform != "linux", reason="requires RLIMIT_AS")
def test_oversized_inputs_are_rejected_under_memory_limit(tmp_path, plane):
    paths = (tmp_path / f"{index}.npz" for index in count())

    def write_variant(source, header_changes=None, **array_changes):
        """Return the quoted path of a modified copy of a fixture, or of an absolute `source`."""
        header, arrays = read_raw_archive(FIXTURE_DIRECTORY / source)
        path = next(paths)
        header |= header_changes or {}
        write_raw_archive(path, header, arrays | array_changes, np.savez_compressed)
        assert path.stat().st_size < 2**19
        return repr(str(path))

    swarm = next(paths)
    fmc.Swarm(plane, 2).save(swarm)
    huge_array = next(paths)
    with zipfile.ZipFile(huge_array, "w") as archive, archive.open("header.npy", "w") as member:
        write_array_header(member, "<f8", (10**12,))
    huge_json = next(paths)
    np.savez_compressed(huge_json, header=np.frombuffer(b"[" + b"{}," * 10**7 + b"{}]", np.uint8))
    for name, descriptor, shape in (("a", "|S0", (10**11, 4)), ("b", "<f8", (10**30, 4))):
        with (tmp_path / f"{name}.npy").open("wb") as file:
            write_array_header(file, descriptor, shape)
    (tmp_path / "c.csv").write_text("1\n" * 3_000_000)

    overlapping_arrays = {"list": [{"array": ["|u1", [10**7], 0]}] * 1000}
    block = np.zeros(10**7, np.uint8)
    swarms = [
        write_variant(swarm, {"memory_count": 10**12}),
        write_variant(swarm, {"encoded_states": overlapping_arrays}, block=block),
        write_variant("swarm/policy-continuous-v1.npz", {"memories": 10**12}),
    ]
    episode = write_variant(
        "episode-v1.npz", {"env_id": "ALE/Pong-v5", "env_kwargs": {"frameskip": 10**12}}
    )
    optimizer = write_variant("optimizer-v1.npz", calls=np.tile([0, 10**5], (1000, 1)))
    mixture = write_variant("mixture-v1.npz", weights_by_epoch=np.empty((10**12, 0)))
    posterior = write_variant("posterior-v1.npz", known=np.zeros((10**6, 5)))
    calls = [
        f"fmc.Episode.load({str(huge_array)!r})",
        f"fmc.Episode.load({str(huge_json)!r})",
        f"fmc.Episode.load({episode}).verify()",
        *(f"fmc.Swarm.load({path}, Plane())" for path in swarms),
        f"fmc.Optimizer.load({optimizer})",
        f"fmc.Mixture.load({mixture})",
        f"fmc.learn.LearnedPosterior.load({posterior}, fmc.learn.point_robot())",
        *(f"read_trajectories([Path({str(path)!r})])" for path in tmp_path.glob("[abc].*")),
        "fmc.Planner(gymnasium.make('Pendulum-v1'), 10**12)",
        "fmc.explore(Plane(), horizon=10**10, budget=10**14)",
        "fmc.Optimizer([(0, 1)] * 10_000).ask(100_000)",
        "fmc.Simulator(print, 0, actions=10**10)",
        "fmc.plan(Plane(), budget=10**30)",
        "fmc.Swarm(Plane(), 10**9)",
    ]
    process = subprocess.run(
        [sys.executable, "-c", SCRIPT, *calls],
        cwd=FIXTURE_DIRECTORY.parent.parent,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout == ""
