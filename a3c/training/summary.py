"""What a run says when it starts and when it ends."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from a3c.config.schema import Settings
from a3c.console import format_score
from a3c.runs.folder import RunFolder
from a3c.runtime.job import Job
from a3c.shell import shell_line
from a3c.training.display import format_duration


@dataclass(frozen=True)
class Result:
    """How a run went.

    Attributes:
        run: Its name.
        env: The resolved id of its environment.
        seed: Its seed, which was random unless given.
        steps: Over all its resumes.
        seconds: Of training over all its resumes, without start-up and the last evaluation.
        steps_per_second: The ratio of those two.
        best_score: The mean of the best model, on episodes that did not choose it. None if there was no evaluation.
        best: The checkpoint of that model, or None if none was saved.
        last: The checkpoint with the final weights, which a resume starts from.
        skipped_updates: How many were dropped for a NaN or an infinity.
        algo: The name of its algorithm.
        final_score: The mean of the last weights on fresh episodes, or None if the run was interrupted. Report this
            one, as other papers do.
    """

    run: str
    env: str
    seed: int
    steps: int
    seconds: float
    steps_per_second: float
    best_score: float | None
    best: Path | None
    last: Path
    skipped_updates: int
    algo: str
    final_score: float | None


def result_of(
    run: RunFolder,
    settings: Settings,
    steps: int,
    seconds: float,
    *,
    best_score: float | None,
    final_score: float | None,
    skipped_updates: int,
) -> Result:
    return Result(
        run=run.name,
        env=settings.env,
        seed=settings.seed or 0,
        steps=steps,
        seconds=seconds,
        steps_per_second=steps / seconds if seconds else 0.0,
        best_score=best_score,
        best=run.best if run.best.exists() else None,
        last=run.last,
        skipped_updates=skipped_updates,
        algo=settings.algo,
        final_score=final_score,
    )


def opening_lines(job: Job, run: RunFolder, notes: list[str]) -> list[str]:
    settings = job.settings
    budgets = [f"{settings.steps:,} steps"] if settings.steps else []
    budgets += [format_duration(settings.time)] if settings.time else []
    budgets += [f"a score of {settings.target_score:g}"] if settings.target_score is not None else []
    workers = f"{job.workers} {'simulated core' if settings.simulate_cores else 'worker'}{'s' * (job.workers > 1)}"
    if not settings.workers and not settings.simulate_cores:
        workers = "one process"
    optimizer = f"{settings.optimizer} and " if settings.reads("optimizer") else ""
    lines = [
        f"Run {run.name} (seed {settings.seed}), in {run.logs} and {run.models}",
        *notes,
        f"Training {settings.algo} with {optimizer}{job.model.weights.numel():,} weights, on {workers} of "
        f"{settings.envs_per_worker} environment{'s' * (settings.envs_per_worker > 1)}, "
        f"until {' or '.join(budgets) or 'stopped'}",
    ]
    if settings.batch_fraction < 1:
        lines.append(f"Each rollout is {settings.batch_fraction:.0%} of reference_batch, so updates are scaled down.")
    if settings.cluster:
        lines.append(f"The other machines of the cluster at {settings.cluster} will join, with a worker for each CPU.")
    if (settings.workers or 0) > job.cores:
        lines.append(
            f"{job.workers} workers will {'take turns' if job.takes_turns else 'compete'} on {job.cores} cores."
        )
    return lines


def closing_lines(result: Result, is_saved: bool) -> list[str]:
    lines = [
        f"Trained for {result.steps:,} steps in {format_duration(result.seconds)} "
        f"({result.steps_per_second:,.0f} a second)."
        + (f" Skipped {result.skipped_updates:,} updates." if result.skipped_updates else "")
        + (f" Saved {result.last}." if is_saved else "")
    ]
    if result.final_score is not None:
        lines.append(f"The final model scored {format_score(result.final_score)} on fresh episodes.")
    if result.best is not None:
        model_dir = result.best.parent.parent
        where = [] if model_dir == Path("modeldata") else ["--model-dir", str(model_dir)]
        watch = shell_line(["python", "-m", "a3c.play", result.run, *where, "--render"])
        lines.append(f"The best model, {result.best}, scored {format_score(result.best_score)}. Watch it: {watch}")
    return lines


def resume_command(run: RunFolder) -> str:
    words = ["python", "-m", "a3c.main", "--resume", run.name]
    words += ["--log-dir", str(run.logs.parent)] if run.logs.parent != Path("logs") else []
    words += ["--model-dir", str(run.models.parent)] if run.models.parent != Path("modeldata") else []
    return shell_line(words)
