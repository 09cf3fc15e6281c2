"""Test hosts for Ray: network namespaces on one bridge, with no route out. It takes root and iproute2.

Ray is also told not to report usage, and is given a home in which it asks no cloud's metadata service.
"""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SUBNET, PORT = "10.77.0", 6379


def _ip(*words: str) -> str:
    return subprocess.run(["ip", *words], check=True, capture_output=True, text=True).stdout


def can_be_made() -> bool:
    name = f"a3c-{secrets.token_hex(4)}"
    try:
        _ip("netns", "add", name)
        try:
            _ip("-n", name, "link", "add", "bridge0", "type", "bridge")
            _ip("-n", name, "link", "add", "one", "type", "veth", "peer", "name", "other")
        finally:
            _ip("netns", "delete", name)
    except (OSError, subprocess.CalledProcessError):
        return False
    return True


class Host:
    def __init__(self, network: Network, number: int) -> None:
        self.name, self.address, self._network = f"{network.name}-{number}", f"{SUBNET}.{number}", network
        self.environment = {name: value for name, value in os.environ.items() if name in ("PATH", "LANG")} | {
            "HOME": str(network.home),
            "PYTHONPATH": str(ROOT),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": network.token,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_TMPDIR": str(network.home),
        }

    def line(self, *words: object) -> list[str]:
        """A Python command, to be run on this host with its `environment`."""
        return ["ip", "netns", "exec", self.name, sys.executable, *map(str, words)]

    def start_ray(self, cpus: int = 1) -> None:
        role = ["--address", self._network.cluster]
        if self is self._network.hosts[0]:
            role = ["--head", "--port", str(PORT), "--include-dashboard=false"]
        options = ["--node-ip-address", self.address, "--num-cpus", cpus, "--object-store-memory", 100 * 2**20]
        line = self.line("-m", "ray.scripts.scripts", "start", "--disable-usage-stats", *role, *options)
        with tempfile.TemporaryFile("w+") as output:  # not a pipe, which Ray's daemons would keep open
            if subprocess.run(line, env=self.environment, stdout=output, stderr=output, timeout=150).returncode:
                output.seek(0)
                raise RuntimeError(output.read())

    def pids(self) -> list[int]:
        return [int(pid) for pid in _ip("netns", "pids", self.name).split()]

    def kill(self) -> None:
        """Every process in the namespace is one that was started here."""
        for _ in range(100):
            if not (pids := self.pids()):
                return
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.1)


class Network(contextlib.ExitStack):
    """The first host is the cluster's head."""

    def __init__(self) -> None:
        super().__init__()
        self.name, self.token = f"a3c-{secrets.token_hex(4)}", secrets.token_hex(32)
        self.cluster, self.hosts = f"{SUBNET}.1:{PORT}", []
        self.home = Path(tempfile.mkdtemp(prefix="a3c", dir="/tmp"))  # short, as Ray keeps sockets under it
        self.callback(shutil.rmtree, self.home, ignore_errors=True)
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")
        self._namespace(self.name)
        _ip("-n", self.name, "link", "add", "bridge0", "up", "type", "bridge")

    def _namespace(self, name: str) -> None:
        _ip("netns", "add", name)
        self.callback(_ip, "netns", "delete", name)

    def add_host(self) -> Host:
        host, port = Host(self, len(self.hosts) + 1), f"port{len(self.hosts)}"
        self._namespace(host.name)
        self.callback(host.kill)
        _ip("-n", self.name, "link", "add", port, "type", "veth", "peer", "name", "eth0", "netns", host.name)
        _ip("-n", self.name, "link", "set", port, "master", "bridge0", "up")
        _ip("-n", host.name, "address", "add", f"{host.address}/24", "dev", "eth0")
        for link in ("lo", "eth0"):
            _ip("-n", host.name, "link", "set", link, "up")
        self.hosts.append(host)
        return host
