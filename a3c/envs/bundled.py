"""Importing this registers the Gymnasium environments that come with a3c: `gymnasium.make("a3c.envs.bundled:ID")`."""

from __future__ import annotations

import gymnasium
from gymnasium.envs.registration import WrapperSpec

gymnasium.register("BitFlip-v0", "a3c.envs.bit_flip:BitFlip")
gymnasium.register("Warehouse-v0", "a3c.envs.warehouse:Warehouse", max_episode_steps=100)
# Only the cart's position and the pole's angle show, so it needs memory.
gymnasium.register(
    "CartPoleNoVel-v1",
    gymnasium.spec("CartPole-v1").entry_point,
    max_episode_steps=500,
    additional_wrappers=(WrapperSpec("KeepIndices", "a3c.wrappers:KeepIndices", {"indices": [0, 2]}),),
)
