"""A command that was written for another trainer is refused, with the one that does the same here.

Those trainers are rl_a3c_pytorch, pytorch-a2c-ppo-acktr-gail and RL Baselines3 Zoo. Only the flags that were given are
carried over. docs/older_models.md says what stays a3c's own.
"""

from __future__ import annotations

import argparse
import re
import statistics
from collections.abc import Sequence
from pathlib import Path

from a3c.config import values
from a3c.config.schema import parse_value
from a3c.errors import UsageError
from a3c.shell import shell_line
from a3c.system.machine import workers_sharing

Flags = dict[str, list[str]]  # each flag with the words after it. The words before the first are under "".

SHORT = {  # rl_a3c_pytorch's
    "-a": "--amsgrad", "-dss": "--distributed-step-size", "-ec": "--entropy-coef", "-ev": "--env",
    "-evc": "--env-config", "-g": "--gamma", "-gid": "--gpu-id", "-gp": "--gpu-ids", "-hs": "--hidden-size",
    "-l": "--lr", "-ld": "--load", "-lg": "--log-dir", "-lmd": "--load-model-dir", "-mel": "--max-episode-length",
    "-ne": "--num-episodes", "-nge": "--new-gym-eval", "-ns": "--num-steps", "-o": "--optimizer", "-r": "--render",
    "-rf": "--render-freq", "-s": "--seed", "-sk": "--skip-rate", "-sm": "--save-max", "-smd": "--save-model-dir",
    "-so": "--shared-optimizer", "-t": "--tau", "-tl": "--tensorboard-logger", "-vc": "--value-coef", "-w": "--workers",
}  # fmt: skip
RENAMED = {
    "--env-name": "--env",
    "--clip-param": "--clip-range",
    "--eps": "--optimizer-eps",
    "--num-env-steps": "--steps",
    "--num-frames": "--steps",
    "--num-stack": "--frame-stack",
    "--ppo-epoch": "--epochs",
    "--save-dir": "--model-dir",
    "--save-model-dir": "--model-dir",
    "--log-folder": "--log-dir",
    "--trained-agent": "--load",
    "--num-episodes": "--episodes",
    "--non-det": "--stochastic",
    "--load-last-checkpoint": "--last",
}
LEFT_OUT = {  # and why
    "--alpha": "RMSprop's decay is always 0.99",
    "--cuda-deterministic": "a run repeats exactly with --workers 0",
    "--eval-interval": "--eval-freq counts steps, not updates",
    "--save-interval": "last.pt is always kept up to date, and --save-freq counts steps",
    "--exp-id": "give the run's name",
    "--gail-batch-size": "the discriminator takes --batch-size",
    "--gail-epoch": "the discriminator makes one pass over each batch",
    "--gail-experts-dir": "give --demonstrations, with a file from play --record",
    "--gpu-id": "play runs on the CPU",
    "--load-best": "play takes a run's best model unless you give --last",
    "--load-dir": "that code's models are pickles, which a3c does not open",
    "--log-interval": "progress is logged every few seconds",
    "--vis-interval": "python -m a3c.plot draws the curves",
    "--new-gym-eval": "--json prints the scores, and --video writes a video",
    "--no-cuda": "the CPU is the default",
    "--no-render": "no window opens without --render",
    "--render-freq": "--render shows every episode",
    "--save-max": "the best model is always kept",
    "--use-gae": "GAE is always on, and --tau 1 gives plain returns",
    "--use-proper-time-limits": "a time limit is never taken for a terminal state",
}
OF_A3C = ("--distributed-step-size", "--gpu-ids", "--load-model-dir", "--save-max", "--save-model-dir", "--skip-rate")
OF_A2C = ("--gail", "--num-mini-batch", "--recurrent-policy", "--use-linear-lr-decay", "--value-loss-coef")
KNOWN = {*SHORT, *RENAMED, *LEFT_OUT, *OF_A3C, *OF_A2C, "--num-processes", "--tensorboard-logger", "--conf-file"}
SWITCHES = ("--amsgrad", "--count-lives", "--shared-optimizer")  # rl_a3c_pytorch's took True or False
MUJOCO = "Ant|HalfCheetah|Hopper|Humanoid(Standup)?|Inverted(Double)?Pendulum|Pusher|Reacher|Swimmer|Walker2d"


def _grouped(words: Sequence[str]) -> Flags:
    flags: Flags = {"": []}
    latest = flags[""]
    for word in words:
        if re.match(r"--?[a-z]", word):
            flag, equals, value = word.partition("=")
            latest = flags.setdefault(flag, [])
            latest += [value] * bool(equals)
        else:
            latest.append(word)
    return flags


def _word(flags: Flags, flag: str, default: str) -> str:
    return (flags.get(flag) or [default])[-1]


def _count(flags: Flags, flag: str, default: int) -> int:
    return int(parse_value(flag, values.count(1, 10**6), _word(flags, flag, str(default))))


def _says_true(flags: Flags, flag: str) -> bool:
    return _word(flags, flag, "").lower() == "true"


def _environment(flags: Flags, is_training: bool) -> None:
    env = _word(flags, "--env", "")
    if retired := re.fullmatch(f"({MUJOCO})-v[123]", env):
        flags["--env"] = [f"{retired[1]}-v5"]
    skip = flags.pop("--skip-rate", ["4"] * is_training)
    arguments = flags.get("--env-kwargs", [])
    if "noframeskip" in env.lower() and skip and not any(each.startswith("frameskip") for each in arguments):
        flags["--env-kwargs"] = [*arguments, f"frameskip:{skip[-1]}"]


def _dat_file(flags: Flags) -> str:
    folder = (flags.pop("--load-model-dir", None) or ["trained_models"])[-1]
    return str(Path(folder, _word(flags, "--env", "PongNoFrameskip-v4") + ".dat"))


def _of_a3c(flags: Flags, notes: list[str]) -> None:
    """rl_a3c_pytorch's main.py."""
    if "--num-processes" in flags:
        flags["--workers"] = flags.pop("--num-processes")
    if cards := [card for card in flags.pop("--gpu-ids", []) if card != "-1"]:
        flags["--device"] = [",".join(f"cuda:{card}" for card in cards)]
    if lengths := flags.pop("--distributed-step-size", None):
        median = statistics.median_low(
            parse_value("--distributed-step-size", values.count(1, 10**6), n) for n in lengths
        )
        flags["--num-steps"] = [str(median)]
        notes.append("All workers have one rollout length here, so that is the median of --distributed-step-size.")
    if flags.pop("--tensorboard-logger", None) is not None:
        flags["--tensorboard-log"] = ["runs"]
    model = _dat_file(flags)
    if flags.get("--load") == [] or _says_true(flags, "--load"):
        flags["--load"] = [model]
    elif "--lr" in flags:  # it was not meant for SOAP
        flags.setdefault("--optimizer", ["Adam"])
    for switch in SWITCHES:
        if flags.get(switch):
            is_on = _says_true(flags, switch)
            del flags[switch]
            flags[switch if is_on else switch.replace("--", "--no-")] = []


def _of_a2c(flags: Flags, cores: int) -> None:
    """pytorch-a2c-ppo-acktr-gail's main.py, where a process is one environment. The defaults here are its own."""
    if flags.pop("--gail", None) is not None:
        flags["--algo"] = ["gail"]
    algo = flags.setdefault("--algo", ["a2c"])
    is_ppo = algo in (["ppo"], ["gail"])
    envs = _count(flags, "--num-processes", 16)
    if "--num-mini-batch" in flags and is_ppo:
        steps = _count(flags, "--num-steps", 5)
        flags["--num-steps"] = [str(steps)]
        flags["--batch-size"] = [str(max(1, envs * steps // _count(flags, "--num-mini-batch", 32)))]
    if "--num-processes" in flags or "--batch-size" in flags:
        workers = workers_sharing(envs, cores)
        flags |= {"--workers": [str(workers)], "--envs-per-worker": [str(envs // workers)]}
    if "--value-loss-coef" in flags:  # ours weighs half the squared error, and so does only its PPO
        weight = parse_value("--value-loss-coef", values.real(0, 500), _word(flags, "--value-loss-coef", ""))
        flags["--value-coef"] = [f"{weight * (1 if is_ppo else 2):g}"]
    if "--use-linear-lr-decay" in flags:
        flags["--lr"] = ["lin_" + _word(flags, "--lr", "7e-4")]
    if "--lr" in flags and algo != ["acktr"]:  # it was not meant for SOAP
        flags.setdefault("--optimizer", ["Adam" if is_ppo else "RMSprop"])
    if "--recurrent-policy" in flags:
        flags["--memory"] = ["gru"]
    for flag in (*OF_A2C, "--num-processes"):
        flags.pop(flag, None)


def _of_playing(flags: Flags, notes: list[str]) -> None:
    """rl_a3c_pytorch's gym_eval.py names its model by a folder and the game."""
    is_named = "--load-model-dir" in flags
    model = _dat_file(flags)
    if not flags[""] and (is_named or Path(model).exists()):
        flags[""] = [model]
    if "--render" in flags:
        flags["--render"] = []
    for flag in ("--hidden-size", "--log-dir"):
        if flags.pop(flag, None) is not None:
            notes.append(f"{flag} is left out: play does not need it.")


def refuse_if_foreign(parser: argparse.ArgumentParser, command: str, words: Sequence[str], cores: int = 1) -> None:
    """Raise UsageError if `words` hold another trainer's flags. `command` is "main" or "play"."""
    given = _grouped(words)
    foreign = [flag for flag in given if flag in KNOWN and flag not in parser._option_string_actions]
    foreign += [flag for flag in SWITCHES if command == "main" and given.get(flag)]
    if not foreign or "--help" in given or "-h" in given:
        return
    long = {SHORT.get(flag, flag): after for flag, after in given.items()}
    flags = {RENAMED.get(flag, flag): after for flag, after in long.items() if flag not in LEFT_OUT}
    notes = [f"{flag} is left out: {LEFT_OUT[flag]}." for flag in long if flag in LEFT_OUT]
    is_of_a3c = any(
        flag in SHORT or flag in (*OF_A3C, *SWITCHES, "--tensorboard-logger", "--workers") for flag in given
    )
    if "--conf-file" in flags:
        flags |= {"--settings": flags.pop("--conf-file"), "--dialect": ["zoo"]}
    elif command == "play":
        _environment(flags, is_training=False)
        _of_playing(flags, notes)
    else:
        _environment(flags, is_training="--dialect" not in flags)
        if is_of_a3c:
            _of_a3c(flags, notes)
        elif long.keys() & {"--env-name", "--num-processes", *OF_A2C}:
            _of_a2c(flags, cores)
        notes.append("What the command does not name takes a3c's defaults, the network included.")
    notes += [f"{flag} has no equivalent here." for flag in flags if flag and flag not in parser._option_string_actions]
    kept = [word for flag, after in flags.items() if flag in parser._option_string_actions for word in (flag, *after)]
    line = shell_line([*parser.prog.split(), *flags[""], *kept])
    raise UsageError("\n".join([f"{foreign[0]} is written for another trainer. Here, run:", f"  {line}", *notes]))
