"""Scenarios that `test_ray.py` runs in a network namespace with only a loopback interface."""

import ipaddress
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil

import fmc
from fmc.parallel.ray_pool import LOOPBACK_ENVIRONMENT, disable_api_server


def count_unroutable_packets():
    names, values = Path("/proc/net/snmp").read_text().splitlines()[:2]
    return int(values.split()[names.split().index("OutNoRoutes")])


def count_actors():
    return sum(process.name().startswith("ray::WorkerHandler") for process in psutil.process_iter())


def check_private_instance():
    """The instance that fmc starts listens only on loopback, and sends nothing elsewhere."""
    listening_addresses = set()

    def record_addresses_and_stop(_):
        for connection in psutil.net_connections():
            if connection.status in ("LISTEN", "NONE") and connection.laddr:
                address = connection.laddr.ip.removeprefix("::ffff:")
                listening_addresses.add(ipaddress.ip_address(address))
        return True

    result = fmc.minimize(
        lambda x: np.abs(x - 0.3).sum(),
        bounds=[(-1, 1)] * 3,
        max_evals=60,
        rng=0,
        workers="ray:2",
        callback=record_addresses_and_stop,
    )
    assert result.nfev > 0
    assert listening_addresses
    assert all(address.is_loopback for address in listening_addresses), listening_addresses
    assert count_unroutable_packets() == 0


def enable_tls():
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=ray "
        "-addext subjectAltName=IP:127.0.0.1,DNS:localhost"
    )
    subprocess.check_call(command.split())
    os.environ |= {
        "RAY_USE_TLS": "1",
        "RAY_TLS_CA_CERT": str(Path("cert.pem").resolve()),
        "RAY_TLS_SERVER_CERT": str(Path("cert.pem").resolve()),
        "RAY_TLS_SERVER_KEY": str(Path("key.pem").resolve()),
    }


def check_node_failure():
    """A two-node TLS cluster gives the result of one process, even if a node is killed."""
    enable_tls()
    os.environ |= LOOPBACK_ENVIRONMENT
    os.environ |= {"RAY_health_check_initial_delay_ms": "0", "RAY_health_check_period_ms": "500"}
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    with disable_api_server():
        cluster.add_node(num_cpus=1, include_dashboard=False)
    worker_nodes = [cluster.add_node(num_cpus=1)]
    workers = f"ray@{cluster.address}"

    command = [sys.executable, "-m", "fmc", "minimize", "Sphere", "--max-evals", "40", "--json"]
    expected_output = subprocess.check_output(command)
    assert subprocess.check_output([*command, "--workers", workers]) == expected_output

    def kill_worker_node(progress):
        if progress.share > 0.4 and worker_nodes:
            while count_actors() < 2:  # `test_ray.py` enforces the timeout
                time.sleep(0.1)
            cluster.remove_node(worker_nodes.pop(), allow_graceful=False)

    options = {"env": "Seaquest", "horizon": 300, "budget": 2400, "rng": 0}
    expected = fmc.plan(**options)
    actual = fmc.plan(workers=workers, callback=kill_worker_node, **options)
    assert not worker_nodes
    np.testing.assert_array_equal(actual.actions, expected.actions)
    cluster.shutdown()


if __name__ == "__main__":
    {"private_instance": check_private_instance, "node_failure": check_node_failure}[sys.argv[1]]()
