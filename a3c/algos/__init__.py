"""Learning rules, one to a file, and the parts that they share. `config.algorithms` says what each can train."""

from a3c.algos.a2c import A2C
from a3c.algos.a3c import A3C
from a3c.algos.acer import ACER
from a3c.algos.acktr import ACKTR
from a3c.algos.contracts import Algorithm
from a3c.algos.dqn import DQN
from a3c.algos.gail import GAIL
from a3c.algos.ppo import PPO
from a3c.algos.sac import SAC
from a3c.algos.td3 import TD3
from a3c.algos.trpo import TRPO

ALGORITHMS: dict[str, type[Algorithm]] = {
    "a3c": A3C,
    "a2c": A2C,
    "ppo": PPO,
    "trpo": TRPO,
    "acktr": ACKTR,
    "acer": ACER,
    "dqn": DQN,
    "ddpg": TD3,
    "td3": TD3,
    "sac": SAC,
    "gail": GAIL,
}
