"""Train an agent.

  python -m a3c.main --env MsPacman-v5 --workers 8
  python -m a3c.main --env CartPole-v1 --time 1m
  python -m a3c.main --env Pong-v5 Breakout-v5 --seeds 1 2 3
  python -m a3c.main --resume

Settings are layered: defaults, the shipped files, --settings, then flags.
Some environments have their own defaults: --dry-run shows what a run would use, and why.
"""

from __future__ import annotations

import contextlib
import dataclasses
import sys
from pathlib import Path

from a3c.config.files import inline, to_yaml
from a3c.config.flags import add_settings_flags, given_files, given_settings
from a3c.config.schema import parse_jobs, parse_seeds, parse_setting
from a3c.console import Parser, emit, emit_json, run_command, say, transient
from a3c.errors import Interrupted, brief
from a3c.interop.older_flags import refuse_if_foreign
from a3c.shell import shell_line
from a3c.system import launcher, machine
from a3c.system.signals import StopRequest
from a3c.training.request import Request


def _parser() -> Parser:
    parser = Parser("main", __doc__)
    add_settings_flags(parser, lists=("env",))
    add = parser.add_argument_group("Runs").add_argument
    add("--run", metavar="NAME", help="default: the environment's name and the next free number")
    add("--resume", metavar="RUN", nargs="?", const=True, default=False, help="continue a run (default: the newest)")
    add("--seeds", metavar="N", nargs="+", help="one run for each; the same command later continues them")
    add("--jobs", metavar="N", default=1, help="with --seeds or several environments: runs at a time (default: 1)")
    add("-i", "--load", metavar="MODEL", type=Path, help="start a new run from these weights; with --env, fine-tune")
    add("--log-dir", metavar="DIR", type=Path, default=Path("logs"), help="default: logs")
    add("--model-dir", metavar="DIR", type=Path, default=Path("modeldata"), help="default: modeldata")
    add = parser.add_argument_group("Output").add_argument
    add("--dry-run", action="store_true", help="print the settings as YAML for --settings, and exit")
    add("--list-envs", metavar="TEXT", nargs="?", const="", help="print the ids that can be trained here, and exit")
    add("--json", action="store_true", help="print a summary as the last line of standard output")
    return parser


def _list_envs(text: str, gym_packages: list[str], as_json: bool) -> None:
    from a3c.envs.listing import list_envs

    ids = list_envs(text, gym_packages)
    if as_json:
        emit_json({"envs": ids})
    elif ids:
        emit("\n".join(ids))
    else:
        say(f"No id that can be trained here holds {brief(text)}. Its package may need --gym-packages, or installing.")


def _dry_run(requests: list[Request], is_one: bool, as_json: bool) -> None:
    from a3c.training.plan import make_plan

    with contextlib.ExitStack() as held:
        experiments = [make_plan(request, held).experiment for request in requests]
    if as_json:
        runs = [dataclasses.asdict(each.settings) for each in experiments]
        emit_json(runs[0] if is_one else {"runs": runs})
        return
    for settings, provenance in experiments:  # several make a file that is keyed by environment
        text = to_yaml(dataclasses.asdict(settings), provenance.sources, indent="" if is_one else "  ").rstrip()
        emit(text if is_one else f"{inline(settings.env)}:\n{text}")


def main() -> None:
    with StopRequest(owns_process=True).listening() as stop:
        parser = _parser()
        refuse_if_foreign(parser, "main", sys.argv[1:], machine.usable_cores())
        arguments = parser.parse(None)
        envs = [parse_setting("env", each) for each in vars(arguments).pop("env", [])]
        request = Request.of(
            given_settings(arguments) | ({"env": envs[0]} if envs else {}),
            **given_files(arguments),
            run=arguments.run,
            resume=arguments.resume,
            load=arguments.load,
            log_dir=arguments.log_dir,
            model_dir=arguments.model_dir,
            command=shell_line(["python", "-m", "a3c.main", *sys.argv[1:]]),
        )
        flags = request.flags
        if arguments.list_envs is not None:
            _list_envs(arguments.list_envs, flags.get("gym_packages", []), arguments.json)
            return
        seeds = parse_seeds(",".join(word.strip(",") for word in arguments.seeds)) if arguments.seeds else []
        jobs = parse_jobs("jobs", arguments.jobs)
        with transient("Starting: loading PyTorch ..."):
            if flags.get("workers") != 0 and not flags.get("simulate_cores") and not arguments.dry_run:
                launcher.warm_up(flags.get("start_method"))
            # These bring torch: only now, so that --help and mistakes answer at once.
            from a3c.envs.ids import expanded
            from a3c.training import many_runs, supervisor

        has_one_env = len(expanded(envs)) <= 1
        outcome = many_runs.Outcome()
        if arguments.dry_run:
            _dry_run([request] if has_one_env else many_runs.for_each_env(request, envs), has_one_env, arguments.json)
            return
        if has_one_env and not seeds:
            summary = dataclasses.asdict(supervisor.train(request, stop))
        else:
            outcome = many_runs.train_many(request, envs, seeds, jobs, stop)
            summary = {"runs": list(map(dataclasses.asdict, outcome.results))}
            summary |= (
                {"failed": {name: str(error) for name, error in outcome.failures.items()}} if outcome.failures else {}
            )
        if arguments.json:
            emit_json(summary)
        if stop.signal_number:
            raise Interrupted(stop.signal_number)
        outcome.raise_if_failed()


if __name__ == "__main__":
    run_command(main)
