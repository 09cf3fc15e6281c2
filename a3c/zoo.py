"""List the agents that ship with a3c, with their budgets and scores.

  python -m a3c.zoo
  python -m a3c.zoo --env Pong-v5 --evaluate

Watch one with: python -m a3c.play --pretrained --env ID --render
"""

from __future__ import annotations

import json
import statistics
from typing import Any

from a3c.config import values
from a3c.config.files import shipped
from a3c.config.schema import MAX_SEED, parse_value
from a3c.console import Parser, emit_json, format_score, run_command, say
from a3c.envs.kind import task_name
from a3c.errors import UsageError, suggestion

ROW = "{:26}{:>12}{:>9}{:>12}{:>21}{:>21}"


def _parser() -> Parser:
    parser = Parser("zoo", __doc__)
    add = parser.add_argument_group("Which agents").add_argument
    add("--env", metavar="ID", help="only this one, with the command that trained it")
    add = parser.add_argument_group("Scoring").add_argument
    add("--evaluate", action="store_true", help="measure the scores again")
    add("--episodes", metavar="N", default=30, help="episodes for each agent (default: 30)")
    add("--seed", metavar="N", default=0, help="default: 0, that of the listed scores")
    add = parser.add_argument_group("Output").add_argument
    add("--json", action="store_true", help="print the records, with their curves, as the last line of standard output")
    return parser


def _score(returns: list[float]) -> str:
    return f"{format_score(statistics.fmean(returns))} +- {format_score(statistics.pstdev(returns))}"


def _measure(name: str, episodes: int, seed: int) -> list[float]:
    from a3c.models import (
        catalogue,
        loading,  # torch: only now, so that the list comes at once
    )
    from a3c.viewing.player import play

    path = catalogue.shipped_agents()[name]
    checkpoint = loading.open_model(path, None)
    factory, spaces = loading.factory_for(checkpoint, path, {})
    policy = loading.restore_policy(checkpoint)
    temperature = checkpoint.settings.eval_temperature
    return [episode.score for episode in play(policy, factory, spaces, episodes, seed, temperature)]


def main() -> None:
    arguments = _parser().parse(None)
    episodes = parse_value("episodes", values.count(1, 10**6), arguments.episodes)
    seed = parse_value("seed", values.count(0, MAX_SEED), arguments.seed)
    paths = {path.stem: path for path in sorted(shipped("modeldata/pretrained").glob("*.json"))}
    names = [name for name in paths if not arguments.env or task_name(name) == task_name(arguments.env)]
    if not names:
        raise UsageError(f"No agent for {arguments.env} is shipped.{suggestion(arguments.env or '', paths)}")

    records: list[dict[str, Any]] = [json.loads(paths[name].read_bytes()) for name in names]
    say(ROW.format("Agent", "Steps", "Minutes", "Saved at", "Mean of 30 episodes", "Now" * arguments.evaluate).rstrip())
    for name, record in zip(names, records, strict=True):
        now = ""
        if arguments.evaluate:
            try:
                record["measured"] = _measure(name, episodes, seed)
                now = _score(record["measured"])
            except UsageError as error:  # its extra is not installed
                if arguments.env:
                    raise
                now = f"  {error}"
        minutes = f"{record['seconds'] / 60:.1f}"
        say(
            ROW.format(
                name, f"{record['steps']:,}", minutes, f"{record['steps_of_weights']:,}", _score(record["returns"]), now
            ).rstrip()
        )
        if arguments.env:
            say(f"Trained by: {record['command']}")
    if arguments.json:
        emit_json({"agents": records})


if __name__ == "__main__":
    run_command(main)
