"""The scores of random and of human play on 57 Atari games, by which scores are human-normalised.

The figures are those of DeepMind's DQN Zoo (google-deepmind/dqn_zoo). They were measured with no-op starts and without
sticky actions.
"""

from __future__ import annotations

from typing import NamedTuple


class Baseline(NamedTuple):
    random: float
    human: float

    def normalised(self, score: float) -> float:
        """0 for random play, and 1 for human play."""
        return (score - self.random) / (self.human - self.random)


BASELINES = {
    "Alien": Baseline(227.8, 7127.7),
    "Amidar": Baseline(5.8, 1719.5),
    "Assault": Baseline(222.4, 742.0),
    "Asterix": Baseline(210.0, 8503.3),
    "Asteroids": Baseline(719.1, 47388.7),
    "Atlantis": Baseline(12850.0, 29028.1),
    "BankHeist": Baseline(14.2, 753.1),
    "BattleZone": Baseline(2360.0, 37187.5),
    "BeamRider": Baseline(363.9, 16926.5),
    "Berzerk": Baseline(123.7, 2630.4),
    "Bowling": Baseline(23.1, 160.7),
    "Boxing": Baseline(0.1, 12.1),
    "Breakout": Baseline(1.7, 30.5),
    "Centipede": Baseline(2090.9, 12017.0),
    "ChopperCommand": Baseline(811.0, 7387.8),
    "CrazyClimber": Baseline(10780.5, 35829.4),
    "Defender": Baseline(2874.5, 18688.9),
    "DemonAttack": Baseline(152.1, 1971.0),
    "DoubleDunk": Baseline(-18.6, -16.4),
    "Enduro": Baseline(0.0, 860.5),
    "FishingDerby": Baseline(-91.7, -38.7),
    "Freeway": Baseline(0.0, 29.6),
    "Frostbite": Baseline(65.2, 4334.7),
    "Gopher": Baseline(257.6, 2412.5),
    "Gravitar": Baseline(173.0, 3351.4),
    "Hero": Baseline(1027.0, 30826.4),
    "IceHockey": Baseline(-11.2, 0.9),
    "Jamesbond": Baseline(29.0, 302.8),
    "Kangaroo": Baseline(52.0, 3035.0),
    "Krull": Baseline(1598.0, 2665.5),
    "KungFuMaster": Baseline(258.5, 22736.3),
    "MontezumaRevenge": Baseline(0.0, 4753.3),
    "MsPacman": Baseline(307.3, 6951.6),
    "NameThisGame": Baseline(2292.3, 8049.0),
    "Phoenix": Baseline(761.4, 7242.6),
    "Pitfall": Baseline(-229.4, 6463.7),
    "Pong": Baseline(-20.7, 14.6),
    "PrivateEye": Baseline(24.9, 69571.3),
    "Qbert": Baseline(163.9, 13455.0),
    "Riverraid": Baseline(1338.5, 17118.0),
    "RoadRunner": Baseline(11.5, 7845.0),
    "Robotank": Baseline(2.2, 11.9),
    "Seaquest": Baseline(68.4, 42054.7),
    "Skiing": Baseline(-17098.1, -4336.9),
    "Solaris": Baseline(1236.3, 12326.7),
    "SpaceInvaders": Baseline(148.0, 1668.7),
    "StarGunner": Baseline(664.0, 10250.0),
    "Surround": Baseline(-10.0, 6.5),
    "Tennis": Baseline(-23.8, -8.3),
    "TimePilot": Baseline(3568.0, 5229.2),
    "Tutankham": Baseline(11.4, 167.6),
    "UpNDown": Baseline(533.4, 11693.2),
    "Venture": Baseline(0.0, 1187.5),
    "VideoPinball": Baseline(16256.9, 17667.9),
    "WizardOfWor": Baseline(563.5, 4756.5),
    "YarsRevenge": Baseline(3092.9, 54576.9),
    "Zaxxon": Baseline(32.5, 9173.3),
}
