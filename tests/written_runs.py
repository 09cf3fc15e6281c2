"""Runs whose files are written out, not trained, and a way to call the commands that read them."""

import contextlib
import io
import json
import secrets
from pathlib import Path
from unittest import mock

from a3c import console
from a3c.config.layers import Layer, merge
from a3c.config.schema import parse_settings
from a3c.runs import settings_file, upgrade
from a3c.runs.experiment import Experiment, Provenance
from a3c.runs.folder import RunFolder

STEPS = 100


def event(kind, steps, **fields):
    return {"kind": kind, "steps": steps, "seconds": steps / 10, **fields}


def experiment(loaded_from=None, **chosen):
    settings, sources, replaced = merge(Layer("a test", parse_settings(chosen), is_chosen=True))
    inputs = {"load": {"name": loaded_from, "digest": f"of {loaded_from}"}} if loaded_from else {}
    return Experiment(settings, Provenance(sources, replaced, inputs))


def write_run(name, final_score, events=(), *, root=".", loaded_from=None, **settings):
    """Returns its log folder. With no final score, it was stopped halfway. Its last line is half-written."""
    run = RunFolder.at(name, Path(root, "logs"), Path(root, "modeldata"))
    settings = {"env": "A-v0", "lr": 0.1, "steps": STEPS, **settings}
    for folder in (run.logs, run.models):
        folder.mkdir(parents=True)
    run.mark(secrets.token_hex(4), settings["env"])
    run.last.write_bytes(bytes(1000))
    settings_file.write(run.logs, experiment(loaded_from, **settings), "a test")
    end = event("end", settings["steps"] // (2 if final_score is None else 1), final_score=final_score)
    lines = [event("start", 0, format=upgrade.FORMAT), *events, end]
    run.events.write_text("".join(json.dumps(line) + "\n" for line in lines) + '{"kind": "progr')
    return run.logs


def call(module, *words):
    """Run a command in this process. Returns its standard output, parsed if that was --json."""
    with (
        mock.patch("sys.argv", ["a3c", *map(str, words)]),
        mock.patch.object(console, "_reserve_standard_output"),
        contextlib.redirect_stdout(io.StringIO()) as output,
    ):
        module.main()
    return json.loads(output.getvalue()) if "--json" in words else output.getvalue()
