"""Deciding a run's settings: layer what is known, probe the environment, layer what that shows, and check once.

What the user chose wins by its place among the layers. Nothing changes a setting after the check.
"""

from __future__ import annotations

import contextlib
import dataclasses
import multiprocessing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from a3c import algos
from a3c.config import user_classes
from a3c.config.layers import Layer, Merged, shipped_entries, values_of
from a3c.config.schema import Marker, Settings, marked
from a3c.envs import defaults, ids
from a3c.envs.defaults import Draft
from a3c.envs.factory import EnvFactory
from a3c.envs.probe import Probe, probe
from a3c.envs.spaces import Spaces
from a3c.errors import UsageError
from a3c.models import catalogue, loading, transfer, trust
from a3c.models.opponents import is_checkpoint
from a3c.runs import digests
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.experiment import Experiment, Provenance
from a3c.system import machine
from a3c.training import env_trial, script_set_up
from a3c.training.many_workers import for_many_workers
from a3c.training.request import Request

CORES = "the usable cores"  # the source of the default number of workers
Inputs = dict[str, dict[str, Any]]


class Loaded(NamedTuple):
    """The model that --load names."""

    path: Path
    checkpoint: Checkpoint


class Wish(NamedTuple):
    """A new run, as far as it is known without building its environment."""

    draft: Draft
    inputs: Inputs
    loaded: Loaded | None

    @property
    def experiment(self) -> Experiment:
        return _experiment(self.draft.merged(), self.inputs)


@dataclass(frozen=True)
class Decided:
    experiment: Experiment
    factory: EnvFactory
    spaces: Spaces
    notes: list[str]  # for the start-up lines


def wish_of(request: Request) -> Wish:
    loaded = _loaded(request) if request.load else None
    chosen = request.layers(loaded.checkpoint.settings.env if loaded else None)
    chosen = [_inherited(loaded, chosen), *chosen] if loaded else chosen
    named = Settings(**values_of(chosen))
    if named.encoder:
        user_classes.allow(named.encoder)
    extends = Layer("what your class extends", {"base_algo": algos.base_of(named.algo)})
    draft = _with_workers(defaults.draft_of([*chosen, extends], request.crop_file))
    if algos.is_from_scratch(named.algo):
        draft = draft.adapted(shipped_entries("entropy.yml", draft.kind.entries))
    inputs = _inputs(draft.merged().settings, request)
    if loaded:
        inputs["load"] = {"name": str(loaded.path), "digest": digests.of_weights(loaded.checkpoint)}
    return Wish(draft, inputs, loaded)


def decide(wish: Wish, request: Request) -> Decided:
    """A new run."""
    kind = wish.draft.kind
    draft = wish.draft.filled_in(kind.found(wish.draft.merged().settings))
    probed, notes = _probed(draft.merged().settings, request)
    if not probed.spaces.has_plain_choices:
        draft = draft.adapted([Layer("for these actions", marked(Marker.PLAIN_CHOICES))])
    for_environment, said = env_trial.for_environment(probed, draft.merged())
    draft = draft.adapted(for_environment)
    may_shrink = not probed.fixed_rows
    draft = draft.adapted(for_many_workers(draft.merged(), machine.usable_cores(), kind.cheap_batch, may_shrink))
    merged = draft.checked()
    factory = dataclasses.replace(probed.factory, settings=merged.settings)
    return Decided(_experiment(merged, wish.inputs), factory, probed.spaces, [*notes, *said])


def continued(stored: Experiment, chosen: list[Layer], at: str | None, request: Request) -> Decided:
    """A resumed run: as stored, with the changes that a run allows. `at` says where it stands, if it has trained."""
    before = vars(stored.settings)
    under = Layer("the stored run", before)
    kind, chosen = defaults.resolved_ids(chosen, [under])
    draft = _with_workers(Draft(kind, [under], chosen, []))
    after = vars(draft.merged().settings)
    for name in marked(Marker.FIXED | Marker.SHAPES_WEIGHTS):
        if after[name] != before[name]:
            raise UsageError(
                f"The run was trained with {name} {before[name]}, which cannot become {after[name]} on --resume. "
                "Start a new run, with --load if the weights fit."
            )
    settings, sources, replaced = draft.checked(is_new=False)
    probed, notes = _probed(settings, request)
    changed = [name for name in replaced if after[name] != before[name]]
    sources = {name: f"{sources[name]}, on resuming" for name in changed}
    provenance = Provenance(sources, {name: replaced[name] for name in changed}, _inputs(settings, request))
    return Decided(stored.continued_as(Experiment(settings, provenance), at), probed.factory, probed.spaces, notes)


def _experiment(merged: Merged, inputs: Inputs) -> Experiment:
    return Experiment(merged.settings, Provenance(merged.sources, merged.chosen, inputs))


def _loaded(request: Request) -> Loaded:
    path, _ = catalogue.choose(str(request.load), request.model_dir)
    start = loading.open_model(path, request.flags.get("env"), request.crop_file)
    trust.allow_classes(start, path, request.flags)
    trust.check_imports(start, path, request.flags)
    return Loaded(path, start)


def _inherited(loaded: Loaded, chosen: list[Layer]) -> Layer:
    stored = loaded.checkpoint.settings
    given = values_of(chosen)
    target = ids.identify(given.get("env", stored.env), [*stored.gym_packages, *given.get("gym_packages", [])])
    algo = given.get("algo", stored.algo)
    inherited = transfer.inherited(loaded.checkpoint, target, algo, algos.base_of(algo) or algo)
    return Layer(f"the model {loaded.path}", inherited, is_chosen=True)


def _with_workers(draft: Draft) -> Draft:
    settings = draft.merged().settings
    is_daemon = multiprocessing.current_process().daemon
    if settings.workers and is_daemon:
        raise UsageError(
            "A process of a multiprocessing.Pool may not start workers. Give workers=0, or use "
            "concurrent.futures.ProcessPoolExecutor."
        )
    if settings.workers is not None:
        return draft
    if settings.simulate_cores or is_daemon:
        return draft.filled_in([Layer("it runs in one process", {"workers": 0})])
    return draft.filled_in([Layer(CORES, {"workers": min(machine.usable_cores(), 256)})])


def _inputs(settings: Settings, request: Request) -> Inputs:
    """The user's code and files, which may change under the same name."""
    code: dict[str, Any] = {key: user_classes.find(name) for key, name in user_classes.names_in(settings).items()}
    code |= {"env": request.env_function} if request.env_function else {}
    for key in code.keys() - request.code_digests.keys():
        request.code_digests[key] = digests.of_plain([getattr(settings, key), digests.of_code(code[key])])
    found = {key: request.code_digests[key] for key in code}
    for key in ("opponent", "eval_opponent", "demonstrations"):
        path = getattr(settings, key)
        if path and (key == "demonstrations" or is_checkpoint(path)):
            with contextlib.suppress(OSError):  # whoever reads it says what is wrong
                found[key] = digests.of_file(Path(path).expanduser())
    return {key: {"name": getattr(settings, key), "digest": digest} for key, digest in found.items()}


def _probed(settings: Settings, request: Request) -> tuple[Probe, list[str]]:
    """Build the run's environments once. Also returns the start-up lines that describe them."""
    factory = loading.with_opponents(EnvFactory.of(settings, request.env_function))
    if settings.workers:
        factory.packed()
    probed = probe(factory)
    factory, details = probed.factory, probed.details
    scoring = factory.for_scoring(is_game=bool(probed.spaces.agents))
    if probed.spaces.agents or settings.eval_env or settings.eval_env_kwargs:
        scored = probe(scoring)
        _check_alike(probed.spaces, scored.spaces, scoring.settings.env)
        factory = dataclasses.replace(factory, eval_factory=scored.factory if settings.eval_env else None)
        probed = probed._replace(layers=[*probed.layers, *scored.layers])
    if probed.spaces.agents:
        details += f"; trained against {settings.opponent}, and scored against {scoring.settings.opponent}"
    notes = [f"Environment {settings.env}: {details}"]
    if settings.eval_env or settings.eval_env_kwargs:
        arguments = "".join(f" {key}:{value}" for key, value in scoring.settings.env_kwargs.items())
        notes.append(f"Evaluations play {scoring.settings.env}{arguments}")
    if settings.workers and request.is_from_python and not factory.kind.is_ours:
        factory, said = script_set_up.with_changes(probed._replace(factory=factory))
        notes += said
    return probed._replace(factory=factory), notes


def _check_alike(training: Spaces, scoring: Spaces, env: str) -> None:
    """One network must serve both."""
    if scoring.summary() != training.summary():
        raise UsageError(f"Evaluations cannot play {env}: it has {scoring.summary()}, not {training.summary()}.")
    layouts = [[(part.path, part.declared_shape) for part in each.parts()] for each in (training, scoring)]
    if scoring.action != training.action or layouts[0] != layouts[1]:
        raise UsageError(f"Evaluations cannot play {env}: its spaces have other keys, shapes or action bounds.")
