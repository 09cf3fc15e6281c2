"""The suite's games, and the published scores that ours are measured against.

Random play is from google-deepmind/dqn_zoo. IQN's figures are its training returns with sticky actions, as the mean of
five seeds, from google/dopamine at 5873f54 (baselines/atari/data). Our scores are evaluations, which explore less, so
the comparison favours us slightly.
"""

from __future__ import annotations

from a3c.envs.atari.human_scores import BASELINES

# fmt: off
TUNING_GAMES = (
    "MsPacman", "Pong", "Breakout", "SpaceInvaders", "Qbert", "Seaquest", "BeamRider", "Assault", "Boxing", "Freeway",
    "Enduro", "Alien", "Asterix", "Asteroids", "Tennis", "Frostbite", "Hero", "RoadRunner", "Amidar", "BankHeist",
)
# fmt: on
REPORT_GAMES = tuple(game for game in BASELINES if game not in TUNING_GAMES)  # no setting is chosen by these

IQN_STEPS = (500_000, 1_000_000, 2_000_000, 5_000_000, 10_000_000)
IQN_CURVES = {
    "MsPacman": (1199.4, 1780.4, 2402.1, 3565.3, 4402.5),
    "Pong": (-13.8, -1.8, 12.8, 18.4, 19.6),
    "Breakout": (16.3, 31.6, 71.6, 147.1, 90.4),
    "SpaceInvaders": (365.9, 612.0, 779.6, 1500.6, 2607.1),
    "Qbert": (677.6, 2443.8, 4058.1, 12002.8, 12999.2),
    "Seaquest": (389.7, 1194.5, 2848.2, 12536.3, 16527.8),
    "BeamRider": (1218.0, 5614.1, 4820.0, 5736.2, 6297.5),
    "BattleZone": (12848.2, 18447.9, 22419.7, 27066.1, 27196.1),
    "NameThisGame": (4327.1, 7253.3, 8505.6, 9031.4, 8169.7),
    "Phoenix": (1381.8, 3937.6, 4609.6, 5028.1, 4962.6),
    "Assault": (698.3, 1117.7, 1712.1, 2575.1, 3589.1),
}
REFERENCES = {game: curve[IQN_STEPS.index(2_000_000)] for game, curve in IQN_CURVES.items()}


def relative_score(game: str, score: float) -> float:
    """0 for random play, and 1 for IQN at 2M steps."""
    random = BASELINES[game].random
    return (score - random) / (REFERENCES[game] - random)
