"""JobAuction without learning: finish rates and reward totals beside the reference figures, and turns a second."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from a3c.envs.job_auction import JobAuction
from benchmarks.common import hardware

# Recorded by the author of yuanyuming/ResMan: long preset, first price, random discrete bids, one episode each.
LOADS = range(10, 100, 10)
FINISH_RATES = {
    6: (0.812, 0.679, 0.536, 0.452, 0.367, 0.307, 0.270, 0.235, 0.211),
    12: (0.865, 0.802, 0.731, 0.647, 0.584, 0.514, 0.461, 0.408, 0.376),
    24: (0.880, 0.869, 0.861, 0.832, 0.779, 0.724, 0.690, 0.663, 0.604),
}
# Millions, summed over 6 machines at load 20 with continuous bids, from an independent model of the same rules.
TOTALS = {
    ("short", "first", "random"): 2.70,
    ("short", "first", "truthful"): 2.96,
    ("long", "first", "random"): 3.59,
    ("long", "first", "truthful"): 4.15,
    ("short", "second", "random"): 2.18,
    ("long", "second", "random"): 3.82,
}


def play(bidder: str, episodes: int, **arguments: Any) -> tuple[float, float, float]:
    """Means over episodes of the finish rate, the total reward in millions, and the turns."""
    game, rng, results = JobAuction(**arguments), np.random.default_rng(0), []
    space = game.action_space("Machine_0")
    low, span = (float(space.low[0]), float(space.high[0] - space.low[0])) if space.shape else (0, space.n)
    for seed in range(episodes):
        game.reset(seed=seed)
        total = turns = 0
        for agent in game.agent_iter():
            observation, reward, _, over, _ = game.last()
            total, turns, draw = total + reward, turns + 1, low + span * rng.random()
            bid = game.truthful(observation, agent) if bidder == "truthful" else draw if space.shape else int(draw)
            game.step(None if over else bid)
        results.append((game.finish_rate, total / 1e6, turns))
    return tuple(np.mean(results, 0))


def total(preset: str, price: str, bidder: str, episodes: int) -> float:
    return play(bidder, episodes, preset=preset, price=price, machines=6, load=20, continuous=True)[1]


def main() -> None:
    gaps = [
        play("random", 3, machines=machines, load=load)[0] - rate
        for machines, rates in FINISH_RATES.items()
        for load, rate in zip(LOADS, rates, strict=True)
    ]
    print(f"Finish rates: the {len(gaps)} cells differ from the reference by {min(gaps):+.3f} to {max(gaps):+.3f}\n")
    print("| Preset | Price | Bids | Millions | Reference |\n|---|---|---|---|---|")
    for case, reference in TOTALS.items():
        print(f"| {' | '.join(case)} | {total(*case, episodes=20):.2f} | {reference:.2f} |")
    began = time.process_time()
    turns = 20 * play("random", 20)[2]
    print(f"\n{turns / (time.process_time() - began):,.0f} turns a CPU-second at the defaults, on one of {hardware()}")


if __name__ == "__main__":
    main()
