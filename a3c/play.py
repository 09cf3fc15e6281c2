"""Watch or score a trained agent.

  python -m a3c.play --render
  python -m a3c.play Pong-v5_1 --episodes 30
  python -m a3c.play model.pt --video game.mp4 --overlay
  python -m a3c.play Pong-v5_1 --render --follow

With no run or file it takes the newest run's best model (of --env and --algo, if given), else a shipped agent.
Actions are chosen as in the run's evaluations, unless --deterministic or --stochastic is given.
"""

from __future__ import annotations

import argparse
import contextlib
import secrets
import statistics
import sys
from pathlib import Path
from typing import Any

from a3c.config import values
from a3c.config.flags import given_settings
from a3c.config.schema import MAX_STEPS, parse_value
from a3c.console import Parser, emit_json, format_score, run_command, say
from a3c.errors import UsageError
from a3c.interop.older_flags import refuse_if_foreign
from a3c.models.choosing import add_choice_flags, open_chosen
from a3c.runs.atomic import write_atomically
from a3c.runs.outputs import check_outputs

EPISODES = 10
MAX_EPISODES = 10**6


def _parser() -> Parser:
    parser = Parser("play", __doc__, "[RUN | FILE] [options]")
    absent = argparse.SUPPRESS
    add_choice_flags(parser)
    add = parser.add_argument_group("Environment").add_argument
    add("--env-kwargs", metavar="KEY:VALUE", nargs="+", action="extend", default=absent, help="change its arguments")
    add("--gym-packages", metavar="MODULE", nargs="+", action="extend", default=absent, help="modules that you trust")
    add("--max-episode-length", metavar="N", default=absent, help="default: as in training")
    add = parser.add_argument_group("Multi-agent games").add_argument
    add(
        "--opponent",
        metavar="WHO",
        default=absent,
        help="as in training; default: random, or self after self-play among more than two",
    )
    add(
        "--agents",
        metavar="NAME",
        nargs="+",
        action="extend",
        default=absent,
        help="the agents that the model plays; default: as in training",
    )
    group = parser.add_argument_group("Playing")
    group.add_argument(
        "--episodes", metavar="N", help=f"whole episodes (default: {EPISODES}; 1 with --render or --video)"
    )
    group.add_argument("-n", "--steps", dest="limit", metavar="STEPS", help="stop after this many steps")
    group.add_argument("--follow", action="store_true", help="keep playing, with the newest weights of a live run")
    group.add_argument("--seed", metavar="N", default=absent, help="default: random, printed")
    add = group.add_mutually_exclusive_group().add_argument
    add("--deterministic", dest="temperature", action="store_const", const=0.0, help="always the likeliest action")
    add("--stochastic", dest="temperature", action="store_const", const=1.0, help="sample as in training")
    add = parser.add_argument_group("Output").add_argument
    add("--render", action="store_true", help="a window at real game speed; Space pauses, Right steps, Esc closes")
    add("--video", metavar="FILE", type=Path, help="write an .mp4 or a .gif; needs no display")
    add("--overlay", action="store_true", help="also show the network's input, saliency, actions and value")
    add("--record", metavar="FILE", type=Path, help="write the steps played, as demonstrations for --algo gail")
    add("--json", action="store_true", help="print the scores as the last line of standard output")
    return parser


def main() -> None:
    parser = _parser()
    refuse_if_foreign(parser, "play", sys.argv[1:])
    arguments = parser.parse(None)
    flags = given_settings(arguments)
    seed = flags.pop("seed", None)
    seed = secrets.randbelow(2**31) if seed is None else seed
    limit = arguments.limit and parse_value("steps", values.count(1, MAX_STEPS), arguments.limit)
    is_watched = arguments.render or arguments.video
    count = limit or (MAX_EPISODES if arguments.follow else 1 if is_watched else EPISODES)
    if arguments.episodes is not None:
        count = parse_value("episodes", values.count(1, MAX_EPISODES), arguments.episodes)
    if arguments.overlay and not is_watched:
        raise UsageError("--overlay needs somewhere to draw: add --render, or --video FILE.")

    # These bring torch: only now, so that --help and mistakes answer at once.
    from a3c.envs.batch import mean_agent_scores
    from a3c.envs.demonstrations import Recording
    from a3c.interop import dat
    from a3c.models import loading, trust
    from a3c.viewing.following import Follower
    from a3c.viewing.player import Screen, play

    arguments.last |= arguments.follow and not arguments.pretrained
    checkpoint, path, which = open_chosen(arguments, flags)
    inputs = [path, arguments.env_config, flags, vars(checkpoint.settings)]
    check_outputs(arguments.video, arguments.record, inputs=inputs)
    trust.check_imports(checkpoint, path, flags)
    if arguments.follow and not checkpoint.run_id:
        raise UsageError(f"--follow needs a run, and {path} is no run's checkpoint.")
    factory, spaces = loading.factory_for(checkpoint, path, flags)
    temperature = checkpoint.settings.eval_temperature if arguments.temperature is None else arguments.temperature

    episodes = []
    recording = Recording(factory.settings.env, spaces)
    with contextlib.ExitStack() as held:
        screens: list[Screen] = []
        window = None
        if arguments.render:
            from a3c.viewing.window import KEYS, Window

            window = held.enter_context(contextlib.closing(Window(f"a3c: {factory.settings.env}")))
            screens.append(window)
        if arguments.video:
            from a3c.viewing.video import Video

            screens.append(held.enter_context(contextlib.closing(Video(arguments.video))))
        say(f"Playing {which} ({path}) on {factory.settings.env}, seed {seed}, temperature {temperature:g}")
        if factory.settings.preset == "classic" and not checkpoint.run_id:  # a .dat file
            say(f"It sees {dat.describe_frames(factory.settings)}.")
        if window:
            say(KEYS)
        policy = loading.restore_policy(checkpoint)
        follower = Follower(policy, checkpoint, path, say) if arguments.follow else None

        def between_steps() -> bool:
            goes_on = window is None or window.wait_while_paused()
            if follower:
                follower.refresh()
            return goes_on

        on_step = recording.add if arguments.record else None
        watching = {"overlay": arguments.overlay, "between_steps": between_steps}
        for episode in play(policy, factory, spaces, count, seed, temperature, limit, screens, on_step, **watching):
            episodes.append(episode)
            say(
                f"Episode {len(episodes)}: {episode.score:g} in {episode.length:,} steps"
                + (", truncated" * episode.truncated)
            )

    returns = [episode.score for episode in episodes]
    summary: dict[str, Any] = {"env": factory.settings.env, "model": path, "seed": seed}
    summary |= {"mean": statistics.fmean(returns), "std": statistics.pstdev(returns), "returns": returns}
    summary |= {
        "lengths": [episode.length for episode in episodes],
        "truncated": [episode.truncated for episode in episodes],
    }
    counted = f"{len(episodes)} episode{'s' * (len(episodes) > 1)}"
    say(f"Mean {format_score(summary['mean'])}, standard deviation {format_score(summary['std'])}, over {counted}")
    for side, scores in mean_agent_scores(episodes).items():
        summary[side] = scores
        who = "The model" if side == "agents" else f"The opponent ({factory.settings.opponent})"
        say(f"{who} as " + ", ".join(f"{name}: {format_score(score)}" for name, score in scores.items()))
    if arguments.video:
        say(f"Wrote {arguments.video}")
    if arguments.record:
        write_atomically(arguments.record, recording.to_bytes())
        say(f"Wrote {len(recording.steps):,} steps to {arguments.record}")
    if arguments.json:
        emit_json(summary)


if __name__ == "__main__":
    run_command(main)
