"""Environments that come with a3c."""

from __future__ import annotations

import gymnasium
from gymnasium.envs.registration import WrapperSpec


def register() -> None:
    if "CartPoleNoVel-v1" not in gymnasium.registry:
        gymnasium.register("BitFlip-v0", "a3c.envs.bit_flip:BitFlip")
        # Only the cart's position and the pole's angle show, so it needs memory.
        gymnasium.register(
            "CartPoleNoVel-v1",
            gymnasium.spec("CartPole-v1").entry_point,
            max_episode_steps=500,
            additional_wrappers=(WrapperSpec("KeepIndices", "a3c.wrappers:KeepIndices", {"indices": [0, 2]}),),
        )
