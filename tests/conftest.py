import os
import shutil
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

from tests.environments import Corridor, Plane

TEST_DIRECTORY = Path(__file__).parent
INTEGRATION_DIRECTORIES = ("integration", "compatibility")

# Test processes already fill the cores, so more threads would only spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Subprocesses import the same checkout as the tests, and so share its compiled kernels.
os.environ["PYTHONPATH"] = str(TEST_DIRECTORY.parent)
settings.register_profile("quick", max_examples=100, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skips: {report.longrepr}"
    return report


def pytest_collection_modifyitems(items):
    for item in items:
        top_directory = item.path.relative_to(TEST_DIRECTORY).parts[0]
        if top_directory in INTEGRATION_DIRECTORIES or "cli" in item.fixturenames:
            item.add_marker("integration")
        for marker in item.iter_markers("requires"):
            if missing := [name for name in marker.args if not is_installed(name)]:
                item.add_marker(pytest.mark.skip(reason=f"requires {', '.join(missing)}"))


@cache
def is_installed(name):
    return bool(find_spec(name) or shutil.which(name))


@pytest.fixture
def plane():
    return Plane()


@pytest.fixture
def corridor():
    return Corridor()


@pytest.fixture
def cli(tmp_path):
    """Return a function that runs `python -m fmc` in `tmp_path` and checks its exit code."""

    def run_command(*arguments, code=0):
        command = [sys.executable, "-m", "fmc", *map(str, arguments)]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert process.returncode == code, process.stderr
        assert "Traceback" not in process.stderr
        return process

    return run_command


@pytest.fixture
def datasets(tmp_path, monkeypatch):
    """Point Minari at an empty dataset directory, and return its path."""
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    return tmp_path / "datasets"
