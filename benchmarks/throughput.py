"""Steps a second on all cores: this trainer, the bare emulator, plain A3C and Stable-Baselines3's A2C."""

from __future__ import annotations

import argparse
import multiprocessing
import random
import tempfile
import time

from ale_py import ALEInterface, LoggerMode, roms

from a3c.envs.ids import atari_id
from a3c.runtime.machine import usable_cores
from benchmarks.common import hardware, run


def emulator(rom: str, seconds: float) -> float:
    """One core playing at random, with no screen read."""
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    ale.setInt("frame_skip", 4)
    ale.loadROM(roms.get_rom_path(rom))
    actions, steps, began = ale.getMinimalActionSet(), 0, time.monotonic()
    while time.monotonic() - began < seconds:
        ale.act(random.choice(actions))
        steps += 1
        if ale.game_over():
            ale.reset_game()
    return steps / (time.monotonic() - began)


def trainer(game: str, seconds: float, *flags: object) -> float:
    with tempfile.TemporaryDirectory() as out:
        summary = run("main", "--env", game, "--time", seconds, "--log-dir", out, "--model-dir", out, *flags)
    return float(summary["steps_per_second"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="MsPacman")
    parser.add_argument("--seconds", type=float, default=60, help="for this trainer; the others get a third")
    arguments = parser.parse_args()
    from benchmarks import peers, plain_a3c

    game, cores, brief = arguments.game, usable_cores(), arguments.seconds / 3

    def bare() -> float:
        with multiprocessing.get_context("spawn").Pool(cores) as pool:
            return sum(pool.starmap(emulator, [(atari_id(game).rom, brief / 2)] * cores))

    before, ours, after = bare(), trainer(game, arguments.seconds), bare()  # on both sides, as machines drift
    batched = ["--preset", "classic", "--envs-per-worker", 16, "--num-steps", 5, "--precision", "auto"]
    rates = {
        "Bare emulator": (before + after) / 2,
        "a3c, test process running": ours,
        "a3c, classic network, 16 environments a worker": trainer(game, brief, *batched, "--eval-episodes", 1),
        "Stable-Baselines3 A2C": peers.learn(peers.make_model("A2C", game, 0), brief),
        "Plain A3C": plain_a3c.steps_per_second(game, cores, brief),
    }
    print(f"\n{game}-v5 on {hardware()}\n\n| | Steps a second | a3c is |\n|---|---|---|")
    for name, rate in rates.items():
        print(f"| {name} | {rate:,.0f} | {ours / rate:.2f}x |")


if __name__ == "__main__":
    main()
