import json
import random
from pathlib import Path

import pytest

from a3c.errors import UsageError
from a3c.runs import events

LOG = Path("events.jsonl")
UNDONE = Path("undone.jsonl")


def write(log, end=""):
    LOG.write_text("".join(json.dumps(event) + "\n" for event in log) + end)
    UNDONE.write_text("")


def test_a_rewind_parts_any_log_at_the_checkpoint():
    rng = random.Random(0)
    for _ in range(100):
        log = []
        steps = 0
        seconds = 0
        for _ in range(rng.randrange(30)):
            steps += rng.randrange(3)
            seconds += rng.randrange(2)
            kind = rng.choice(["eval", "episode"])
            log.append({"kind": kind, "steps": rng.randint(0, steps) if kind == "eval" else steps, "seconds": seconds})
        write(log, rng.choice(["", '{"kind": "epi']))
        steps = rng.randint(0, steps)
        seconds = rng.randint(0, seconds)
        events.rewind(LOG, steps, seconds)
        kept = [event for event in log if event["steps"] <= steps and event["seconds"] <= seconds]
        assert list(events.read_events(LOG)) == kept
        assert list(events.read_events(UNDONE)) == [event for event in log if event not in kept]


def test_a_rewind_reads_only_the_end(monkeypatch):
    write({"kind": "episode", "steps": n, "seconds": n} for n in range(1000))
    parsed = []
    parse = events._parse
    monkeypatch.setattr(events, "_parse", lambda line: parsed.append(line) or parse(line))
    events.rewind(LOG, 995, 995)
    assert len(parsed) < 20
    assert len(LOG.read_text().splitlines()) == 996


def test_a_newer_log_is_not_rewound():
    write([{"kind": "start", "steps": 0, "seconds": 0, "format": 3}, {"kind": "end", "steps": 9, "seconds": 9}])
    before = LOG.read_bytes()
    with pytest.raises(UsageError, match="newer format 3"):
        events.rewind(LOG, 5, 5)
    assert LOG.read_bytes() == before
