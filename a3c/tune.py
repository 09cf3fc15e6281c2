"""Search for good settings with Optuna, and write the best to a file that --settings takes.

  python -m a3c.tune --env Acrobot-v1 -n 100k --n-trials 30 --n-jobs 2 -o tuned.yml
  python -m a3c.main --settings tuned.yml

The budget (-n or --time) is for each trial. A setting that you give is fixed, and the rest of the
search space varies. The same command resumes a study, and --n-trials is its total.
"""

from __future__ import annotations

import json
from pathlib import Path

from a3c.config import values
from a3c.config.files import to_yaml
from a3c.config.flags import add_settings_flags, given_files, given_settings
from a3c.config.schema import parse_jobs, parse_value
from a3c.console import Parser, emit_json, format_score, run_command, say
from a3c.errors import Interrupted, RunError, require
from a3c.runs import upgrade
from a3c.runs.atomic import write_atomically
from a3c.runs.outputs import check_outputs
from a3c.system.signals import StopRequest
from a3c.training.request import Request
from a3c.tuning.space import read_space

STUDIES = Path("logs/studies.db")


def _parser() -> Parser:
    parser = Parser("tune", __doc__, "--env ID [options]")
    add = parser.add_argument_group("The study").add_argument
    add("--n-trials", metavar="N", default=30, help="in all, over every resume (default: 30)")
    add("--n-jobs", metavar="N", default=1, help="trials at a time; they divide the default workers (default: 1)")
    add("--sampler", choices=("tpe", "random"), type=str.lower, default="tpe", help="default: tpe")
    add("--pruner", choices=("median", "halving", "none"), type=str.lower, default="median", help="default: median")
    add("--search-space", metavar="FILE", help="default: settings/search_space.yml")
    add("--storage", metavar="URL", help="default: sqlite:///logs/studies.db")
    add("--study-name", metavar="NAME", help="default: made from the environment and the fixed settings")
    add("-o", "--output", metavar="FILE", type=Path, default="tuned.yml", help="default: tuned.yml")
    add("--json", action="store_true", help="print a summary as the last line of standard output")
    add_settings_flags(parser)
    return parser


def main() -> None:
    arguments = _parser().parse(None)
    request = Request.of(given_settings(arguments), **given_files(arguments))
    total = parse_value("n_trials", values.count(1, 10**5), arguments.n_trials)
    jobs = parse_jobs("n_jobs", arguments.n_jobs)
    require("optuna", "tune")

    from a3c.tuning.study import Study  # torch: only now, so that --help and mistakes answer at once
    from a3c.tuning.template import Template

    template = Template.of(request)
    space = read_space(arguments.search_space, template.fixed)
    storage = arguments.storage or f"sqlite:///{STUDIES}"
    inputs = [storage.partition(":///")[2], arguments.settings, arguments.search_space, arguments.env_config]
    check_outputs(arguments.output, inputs=[inputs, template.fixed])
    if arguments.storage is None:
        STUDIES.parent.mkdir(exist_ok=True)
    study = Study(storage, arguments.study_name, arguments.sampler, arguments.pruner, template, space)
    name = study.name
    say(f"Study {name}: {sum(study.counts().values())} of {total} trials done. Searching {', '.join(space)}")
    with StopRequest(owns_process=True).listening() as stop:
        study.run(total, jobs, lambda: stop.signal_number is not None)

    best = study.best()
    if best:
        about = {"format": upgrade.FORMAT, "study": name, "score": best[0]}
        content = best[1] | {"about": about}
        is_json = arguments.output.suffix.lower() == ".json"
        write_atomically(arguments.output, (json.dumps(content, indent=2) if is_json else to_yaml(content)).encode())
        command = f"python -m a3c.main --settings {arguments.output}"
        say(f"The best trial scored {format_score(best[0])}. Train with: {command}")
        if arguments.json:
            found = {"best_score": best[0], "settings": best[1], "output": arguments.output}
            emit_json({"study": name, "trials": study.counts(), **found})
    if stop.signal_number:
        say("Stopped. The same command resumes the study.")
        raise Interrupted(stop.signal_number)
    if not best:
        raise RunError("No trial completed.")


if __name__ == "__main__":
    run_command(main)
