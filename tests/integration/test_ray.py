import os
import subprocess
import sys
from pathlib import Path

import pytest

# The network namespace has only a loopback interface. The PID namespace ends Ray's processes.
UNSHARE_COMMAND = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]


@pytest.mark.requires("ray", "unshare", "ip", "openssl")
@pytest.mark.parametrize("scenario", ["private_instance", "node_failure"])
def test_ray_scenario_passes_in_an_isolated_network(scenario, tmp_path):
    if subprocess.run([*UNSHARE_COMMAND, "true"], capture_output=True).returncode != 0:
        pytest.skip("requires permission to create Linux namespaces")
    script = [sys.executable, Path(__file__).with_name("ray_scenarios.py"), scenario]
    command = [*UNSHARE_COMMAND, "sh", "-c", 'ip link set lo up && "$@"', "sh", *script]
    variables = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    variables["HOME"] = str(tmp_path)  # empty, so Ray has no token yet
    process = subprocess.run(
        command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=200
    )
    assert process.returncode == 0, process.stderr
