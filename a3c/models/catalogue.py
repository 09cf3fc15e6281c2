"""Which model a user means: a file, a run, the newest run, or a shipped agent."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from a3c.config.files import shipped
from a3c.envs.kind import task_name
from a3c.errors import UsageError
from a3c.runs import checkpoint, finding, folder, marks
from a3c.runs.finding import Run

DEFAULT_AGENT = "MsPacman-v5"


def shipped_agents() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("modeldata/pretrained").glob("*.pt"))}


def _shipped(env: str | None, algo: str | None, preface: str = "") -> tuple[Path, str]:
    env = env or DEFAULT_AGENT
    for name, path in shipped_agents().items():
        if task_name(name) == task_name(env) and (algo is None or checkpoint.load(path).settings.algo == algo):
            return path, f"the shipped {name} agent"
    agent = f"{algo} agent" if algo else "agent"
    raise UsageError(f"{preface}No {agent} for {env} is shipped. Train one with python -m a3c.main.")


def _of_run(models: Path, last: bool) -> tuple[Path, str]:
    if not last and (models / "best.pt").exists():
        return models / "best.pt", f"the best model of the run {models.name}"
    if (models / "last.pt").exists():
        remark = "" if last else ", which has no best one"
        return models / "last.pt", f"the last model of the run {models.name}{remark}"
    left = ", ".join(sorted(path.name for path in models.glob(folder.CHECKPOINTS))[:5])
    raise UsageError(f"{models} has no {'' if last else 'best.pt or '}last.pt. Give the path of a file there: {left}.")


def _class_or_name(algo: str) -> str:
    """A user's class is the same in any module: it may have been trained in a script, and moved since."""
    return algo.rpartition(":")[2]


def _matches(models: Path, env: str | None, algo: str | None) -> bool:
    """Checkpoints are slow to open, so run.json rules a run out where it can."""
    if env is None and algo is None:
        return True
    recorded = marks.read(models).env
    if env and recorded is not None and task_name(recorded) != task_name(env):
        return False
    for name in ("best.pt", "last.pt"):
        with contextlib.suppress(UsageError):
            settings = checkpoint.load(models / name).settings
            is_by_algo = _class_or_name(settings.algo) == _class_or_name(algo or settings.algo)
            return is_by_algo and task_name(settings.env) == task_name(env or settings.env)
    return False


def choose(
    named: str | None,
    model_dir: Path,
    *,
    env: str | None = None,
    algo: str | None = None,
    last: bool = False,
    pretrained: bool = False,
) -> tuple[Path, str]:
    """The model's file, and words that say which it is. `env` and `algo` narrow the search when none is named."""
    if pretrained:
        if named or last:
            raise UsageError("--pretrained takes no run, file or --last. Choose the agent with --env.")
        return _shipped(env, algo)
    if named is None:
        for models in finding.newest_first(model_dir):
            if _matches(models, env, algo):
                return _of_run(models, last)
        if last:
            narrowed = f" of {env}" * bool(env) + f" by {algo}" * bool(algo)
            raise UsageError(f"--last and --follow need a run, and {model_dir} has none{narrowed}.")
        return _shipped(env, algo, f"{model_dir} has no such run. ")
    path = Path(named).expanduser()
    if os.path.isfile(path) or (path.suffix in (".pt", ".dat", ".pth") and not os.path.isdir(model_dir / path)):
        return path, "the model"
    if named in shipped_agents() and not (model_dir / named).exists() and not path.exists():
        return _shipped(named, algo)
    run = Run.locate(named, model_dir=model_dir, needs="models")
    assert run.models
    return _of_run(run.models, last)
