"""One run for each environment and seed. The same request later skips the finished runs, and resumes the others."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from a3c.config import values
from a3c.config.schema import Marker, marked, parse_value
from a3c.console import format_score, say
from a3c.envs import ids
from a3c.envs.kind import short_name
from a3c.errors import RunError, UsageError
from a3c.runs import deleting, digests, marks
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.finding import Run
from a3c.runs.folder import RunFolder, has_checkpoints
from a3c.runs.record import RunRecord, read_record
from a3c.system.signals import StopRequest
from a3c.training import deciding, jobs, resuming, supervisor
from a3c.training.jobs import Ending
from a3c.training.request import Request
from a3c.training.summary import Result, result_of


@dataclass
class Outcome:
    results: list[Result] = field(default_factory=list)
    failures: dict[str, UsageError | RunError] = field(default_factory=dict)  # by run

    def raise_if_failed(self) -> None:
        """If every run was refused for one reason, that is a mistake in the call."""
        errors = list(self.failures.values())
        if not self.results and len(set(map(str, errors))) == 1:
            raise errors[0]
        if errors:
            lines = [f"  {name}: {str(error).splitlines()[-1]}" for name, error in self.failures.items()]
            raise RunError("\n".join([f"{len(errors)} of {len(errors) + len(self.results)} runs failed:", *lines]))


def for_each_env(request: Request, envs: Sequence[str]) -> list[Request]:
    """One for each environment, however often and however it is named. With no `envs`, the request tells its own."""
    if request.resume:
        raise UsageError("--seeds and several environments take no --resume. To continue, give the same command again.")
    requests = [dataclasses.replace(request, flags=request.flags | {"env": env}) for env in ids.expanded(envs)]
    return requests or [request]


def train_many(
    request: Request,
    envs: Sequence[str],
    seeds: Sequence[int | None],
    at_once: int,
    stop: StopRequest,
    *,
    quiet: bool = False,
) -> Outcome:
    """Until all have ended, or a signal stops them. A mistake that shows without training refuses them all."""
    if seeds and "seed" in request.flags:
        raise UsageError("--seeds takes no --seed.")
    if at_once > 1 and request.callback:
        raise UsageError("A callback runs in the calling process, so it cannot be used with jobs.")
    wanted = {each.experiment.env: each for each in map(_Wanted, for_each_env(request, envs))}.values()
    by_env = [[each.request_for(seed, len(wanted) > 1) for seed in seeds or [each.seed]] for each in wanted]

    endings: dict[str | None, Ending] = {}
    waiting = []
    for own in (own for same_seed in zip(*by_env, strict=True) for own in same_seed):  # every first seed comes first
        if result := _result_if_finished(own, quiet):
            endings[own.run] = result
        else:
            waiting.append(own)
    trained = jobs.side_by_side(waiting, at_once, stop, quiet) if at_once > 1 else _in_turn(waiting, stop, quiet)
    endings |= {own.run: ending for own, ending in trained}

    outcome = Outcome()
    for name in (str(own.run) for requests in by_env for own in requests if own.run in endings):
        if isinstance(ending := endings[name], Result):
            outcome.results.append(ending)
        else:
            outcome.failures[name] = ending
    return outcome


def _in_turn(requests: Sequence[Request], stop: StopRequest, quiet: bool) -> Iterator[tuple[Request, Ending]]:
    for request in requests:
        if stop.signal_number:
            return
        try:
            yield request, supervisor.train(request, stop, quiet=quiet)
        except (UsageError, RunError) as error:
            if not quiet and len(requests) > 1:
                say(f"The run {request.run} failed: {error}")
            yield request, error


class _Wanted:
    """One experiment, whose runs may be stored already."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._wish = deciding.wish_of(request)
        self.experiment = self._wish.experiment
        self.seed = self.experiment.settings.seed if "seed" in self.experiment.provenance.chosen else None

    def request_for(self, seed: int | None, is_one_of_several_envs: bool) -> Request:
        """That which resumes the seed's stored run, or else starts one. Refuses a name that another experiment has."""
        request = self._request
        name, other_names = self._names("" if seed is None else f"_seed{seed}", is_one_of_several_envs)
        parse_value("run", values.run_name, name)
        flags = request.flags if seed is None else request.flags | {"seed": seed}
        own = dataclasses.replace(request, flags=flags, run=name, is_one_of_many=True)
        difference = None
        for each in (name, *other_names):
            if has_checkpoints(request.model_dir / each):
                if (found := self._difference_of(each)) is None:
                    return dataclasses.replace(own, run=each, resume=each, load=None, crop_file=None)
                difference = found if each == name else difference
        if difference:
            raise UsageError(f"The run {name} {difference}. That name has other settings: choose another --run.")
        _remove_if_unsaved(own)
        return own

    def _names(self, suffix: str, is_one_of_several_envs: bool) -> tuple[str, list[str]]:
        """That of a new run, and those under which an earlier command may have stored the same run."""
        request, experiment = self._request, self.experiment
        env = short_name(experiment.env)[:60]
        if request.run:
            alone, with_env = f"{request.run}{suffix}", f"{request.run}_{env}{suffix}"
            return (with_env, [alone]) if is_one_of_several_envs else (alone, [with_env])
        unnamed = [
            each
            for each in sorted(request.model_dir.glob("*"))
            if re.fullmatch(rf".+_[0-9a-f]{{6}}{suffix}", each.name)
        ]
        others = [each.name for each in unnamed if ids.bare(marks.read(each).env or "") == experiment.env]
        return f"{env}_{digests.of_plain(experiment.asked())[:6]}{suffix}", others

    def _difference_of(self, name: str) -> str | None:
        stored = _stored(self._request, name)[1]
        if difference := stored.experiment.difference(self.experiment):
            return difference
        if stored.experiment.deliberate() == self.experiment.deliberate() and not self._request.env_function:
            return None
        spaces = self._decided.spaces.summary()  # only probing shows what the settings that one left open would be
        if stored.spaces.summary() != spaces:
            return f"has {stored.spaces.summary()}, not {spaces}"
        return stored.experiment.difference(self._decided.experiment)

    @functools.cached_property
    def _decided(self) -> deciding.Decided:
        return deciding.decide(self._wish, self._request)


def _stored(request: Request, name: str) -> tuple[RunFolder, Checkpoint]:
    folders = Run.locate(name, request.log_dir, request.model_dir, needs="models").to_resume(request.log_dir)
    return folders, resuming.resume_point(folders).checkpoint


def _remove_if_unsaved(request: Request) -> None:
    """A run that was killed before its first save has only taken its name."""
    with contextlib.suppress(UsageError):  # if it stays, claiming that name says why
        run = Run.locate(str(request.run), request.log_dir, request.model_dir)
        may_have_trained = run.logs and (run.logs / "events.jsonl").exists() and read_record(run).steps != 0
        if not may_have_trained and not (run.models and has_checkpoints(run.models)):
            deleting.remove_files([run])


def _result_if_finished(request: Request, quiet: bool) -> Result | None:
    if not request.resume:
        return None
    folders, saved = _stored(request, str(request.resume))
    record: RunRecord = read_record(Run(folders.logs, folders.models))
    if record.final_score is None or record.steps != saved.steps:
        return None
    if not quiet:
        stored = vars(saved.settings)
        other = [name for name in marked(Marker.INCIDENTAL) if request.flags.get(name, stored[name]) != stored[name]]
        had = f" It had {', '.join(f'{name} {stored[name]}' for name in other)}." if other else ""
        say(f"The run {folders.name} is finished. Its final model scored {format_score(record.final_score)}.{had}")
    scores = {"best_score": record.best_score, "final_score": record.final_score}
    return result_of(
        folders, saved.settings, saved.steps, saved.seconds, **scores, skipped_updates=record.skipped_updates
    )
