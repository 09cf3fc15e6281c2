"""The real commands, on runs that take a moment."""

from pathlib import Path

from tests.helpers import SMALL, command, summary

TINY = ["--workers", 0, "--hyperparams", *(f"{name}:{value}" for name, value in SMALL.items())]
POLE = ["--env", "CartPole-v1", "-n", 64, *TINY]


def train(*words, **variables):
    return summary(command("main", *words, "--json", **variables))


def dry_run(*words):
    return train(*words, "--dry-run")


def refusal(name, *words, **variables):
    """What a command says as it refuses, having changed no file."""
    before = files()
    process = command(name, *words, **variables)
    assert process.returncode == 2 and "Traceback" not in process.stderr, process.stderr
    assert files() == before
    return process.stderr


def files():
    kept = (path for path in Path().rglob("*") if path.is_file() and path.name != ".lock")
    return {str(path): path.read_bytes() for path in kept if "__pycache__" not in path.parts}


def rows():
    """The runs of each row of the report."""
    return [row["runs"] for row in summary(command("report", "--json"))["rows"]]
