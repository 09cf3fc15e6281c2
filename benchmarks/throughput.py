"""Steps a second on all cores: this trainer, the bare emulator, plain A3C and Stable-Baselines3's A2C."""

from __future__ import annotations

import argparse
import contextlib
import multiprocessing
import random
import sys
from collections.abc import Callable
from typing import Any

from ale_py import ALEInterface, LoggerMode, roms

from a3c.envs.atari.ids import atari_id
from a3c.system.machine import usable_cores
from benchmarks.common import hardware
from benchmarks.turns import TURN_SECONDS, Contender, Counting, Trainer, speeds

BATCHED_CLASSIC = "--preset classic --envs-per-worker 16 --num-steps 5 --precision auto --eval-episodes 1"


def _emulate(game: str, counts: Any, row: int) -> None:
    """One core playing at random, with no screen read."""
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    ale.setInt("frame_skip", 4)
    ale.loadROM(roms.get_rom_path(atari_id(game).rom))
    actions = ale.getMinimalActionSet()
    while True:
        for action in random.choices(actions, k=50):
            ale.act(action)
            if ale.game_over():
                ale.reset_game()
        counts[row] += 50


def emulator(game: str, counts: Any) -> None:
    for row in range(1, len(counts)):
        multiprocessing.get_context("spawn").Process(target=_emulate, args=(game, counts, row)).start()
    _emulate(game, counts, 0)


def a2c(game: str, counts: Any) -> None:
    from benchmarks import peers

    model = peers.make_model("A2C", game, 0)
    peers.learn(model, float("inf"), lambda elapsed: counts.__setitem__(0, model.num_timesteps))


def plain(game: str, counts: Any) -> None:
    from benchmarks import plain_a3c

    plain_a3c.train(game, counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="MsPacman")
    parser.add_argument("--turns", type=int, default=25, help=f"of {TURN_SECONDS} s, for each")
    given = parser.parse_args()
    game, cores = given.game, usable_cores()
    line = [sys.executable, "-m", "a3c.main", "--env", game]
    starters: dict[str, Callable[[], Contender]] = {
        "a3c, test process running": lambda: Trainer(line),
        "Bare emulator": lambda: Counting(emulator, game, cores),
        "Stable-Baselines3 A2C": lambda: Counting(a2c, game, 1),
        "a3c, classic network, 16 environments a worker": lambda: Trainer([*line, *BATCHED_CLASSIC.split()]),
        "Plain A3C": lambda: Counting(plain, game, cores),
    }
    with contextlib.ExitStack() as running:
        contenders = []
        with contextlib.ExitStack() as waiting:  # or the first would get its first evaluation done untimed
            for start in starters.values():
                contenders.append(contender := running.enter_context(start()))
                contender.wait_for(contender.steps)
                waiting.enter_context(contender.suspended())
        rates = speeds(contenders, given.turns)
    print(f"\n{game}-v5 on {hardware()}\n\n| | Steps a second | a3c is |\n|---|---|---|")
    for name, rate in zip(starters, rates, strict=True):
        print(f"| {name} | {rate:,.0f} | {rates[0] / rate:.3g}x |")


if __name__ == "__main__":
    main()
