"""Draw the shipped Atari agents' training curves beside IQN's, from their records in modeldata/pretrained."""

from __future__ import annotations

import argparse
import json
import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from a3c.envs.atari.human_scores import BASELINES
from a3c.models.catalogue import shipped_agents
from benchmarks.references import IQN_CURVES, IQN_STEPS

COLUMNS = 4


def draw(path: Path) -> None:
    agents = shipped_agents()
    games = [game for game in IQN_CURVES if f"{game}-v5" in agents]
    rows = math.ceil(len(games) / COLUMNS)
    figure = Figure((2.6 * COLUMNS, 2.3 * rows), layout="constrained")
    for place, game in enumerate(games, 1):
        record = json.loads(agents[f"{game}-v5"].with_suffix(".json").read_text())
        steps, returns = np.transpose(record["curve"])
        axes = figure.add_subplot(rows, COLUMNS, place, title=game)
        axes.plot(steps / 1e6, returns, color="C0", label="a3c, training return")
        axes.plot(record["steps"] / 1e6, record["mean"], "*", color="C0", markersize=10, label="a3c, the shipped agent")
        shown = int(np.searchsorted(IQN_STEPS, 0.95 * record["steps"])) + 1  # about as far as our curve goes
        iqn_steps = np.array([0, *IQN_STEPS[:shown]])
        iqn_returns = [BASELINES[game].random, *IQN_CURVES[game][:shown]]
        axes.plot(iqn_steps / 1e6, iqn_returns, ".-", color="C1", label="IQN, training return")
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("millions of steps", fontsize="medium")
    figure.legend(*axes.get_legend_handles_labels(), loc="lower right", bbox_to_anchor=(0.98, 0.2), frameon=False)
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("docs/agents.png"))
    draw(parser.parse_args().output)
