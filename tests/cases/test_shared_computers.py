import subprocess
import sys
from pathlib import Path

import pytest

from a3c.cluster.remote_host import RemoteHost, exact_version
from a3c.errors import RunError
from tests.cases.helpers import POLE, train
from tests.helpers import environment

WITHOUT_FLOCK = """
import errno, fcntl, runpy, socket, sys
def flock(*arguments):
    raise OSError(errno.ENOSYS, "no locks here")
fcntl.flock = flock
socket.gethostname = lambda: sys.argv.pop(1) if sys.argv[1].startswith("node") else host
host = socket.gethostname()
runpy.run_module("a3c.main", run_name="__main__")
"""


@pytest.mark.slow
def test_a_stale_marker_of_another_machine_is_named():
    def on(node, *words):
        line = [sys.executable, "-c", WITHOUT_FLOCK, node, "--resume", "r", *words]
        return subprocess.Popen(line, env=environment(), stderr=subprocess.PIPE, text=True)

    train(*POLE, "--run", "r")
    Path("modeldata/r/.lock").unlink(missing_ok=True)
    with on("node1", "-n", "1e9") as first:
        assert any("Training a3c" in line for line in first.stderr)
        first.kill()
    assert "remove modeldata/r/.lock" in on("node2").communicate()[1]
    Path("modeldata/r/.lock").unlink()
    assert "Resuming from" in on("node2", "-n", "3k").communicate()[1]


@pytest.mark.parametrize("theirs", ["0.1.0", "0.2.0 (0a1b2c3d)"])
def test_a_cluster_refuses_another_release_or_checkout(theirs):
    with pytest.raises(RunError) as refusal:
        RemoteHost().start(theirs, b"", b"")
    assert exact_version() in str(refusal.value) and theirs in str(refusal.value)
