"""Run each page's shell blocks as typed, with a private home directory and network namespace."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from fmc.parallel.ray_pool import LOOPBACK_ENVIRONMENT

ROOT = Path(__file__).parent.parent
SHELL_BLOCK = re.compile(r"^```sh\n(.*?)^```", re.DOTALL | re.MULTILINE)
UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
TIMEOUT_SECONDS = 900
# A dashboard serves until it is stopped, so stop it once it has answered. Ray runs without its
# API server, which would query cloud metadata addresses.
PRELUDE = """
set -euo pipefail
ip link set lo up
HEAD=127.0.0.1
fmc() {
  if [ "$1" != dashboard ]; then command fmc "$@"; return; fi
  : > server.log
  env fmc "$@" 2> server.log &
  until grep -q http server.log; do kill -0 $!; sleep 0.2; done
  python -c "
import http.client, sys
(page := http.client.HTTPConnection(sys.argv[1])).request('GET', '/')
assert page.getresponse().status == 200" "$(grep -o '127.0.0.1:[0-9]*' server.log)"
  kill $!
  wait $! || true
}
ray() {
  python -c "
from fmc.parallel.ray_pool import disable_api_server
from ray.scripts import scripts
from types import SimpleNamespace
# LOOPBACK_ENVIRONMENT keeps Ray on loopback, and also makes its command refuse a second node.
scripts.ray_constants = SimpleNamespace(**vars(scripts.ray_constants) | {'ENABLE_RAY_CLUSTER': 1})
with disable_api_server():
    scripts.main()" "$@"
}
"""


def run_page(page):
    """Return whether all the blocks of `page` succeed."""
    script = PRELUDE + "".join(SHELL_BLOCK.findall(page.read_text("utf-8")))
    with TemporaryDirectory() as directory:
        Path(directory, "examples").symlink_to(ROOT / "examples")
        home_directory = Path(directory, "home")  # empty, so Ray has no token yet
        home_directory.mkdir()
        inherited = {name: v for name, v in os.environ.items() if not name.startswith("RAY_")}
        variables = {
            "HOME": str(home_directory),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "MINARI_DATASETS_PATH": directory,
            "BROWSER": "true",
        }
        process = subprocess.run(
            [*UNSHARE, "bash", "-c", script],
            capture_output=True,
            cwd=directory,
            env=inherited | variables | LOOPBACK_ENVIRONMENT,
            timeout=TIMEOUT_SECONDS,
            text=True,
        )
    print(
        page.name, f"FAILED\n{process.stdout}{process.stderr}" if process.returncode else "passed"
    )
    return not process.returncode


pages = [*map(Path, sys.argv[1:])] or sorted(ROOT.glob("docs/*.md"))
with ThreadPoolExecutor(2) as pool:
    results = list(pool.map(run_page, (p for p in pages if "```sh" in p.read_text("utf-8"))))
sys.exit(0 if all(results) else 1)
