"""Deep deterministic policy gradient (Lillicrap et al. 2016, arXiv 1509.02971).

It is TD3 with one critic, no target noise and no delay, which settings/ddpg.yml sets. So it departs from its paper as
TD3 does, and its exploration noise is Gaussian unless `noise_type` is ornstein-uhlenbeck.
"""

from __future__ import annotations

from a3c.algos.td3 import TD3


class DDPG(TD3):
    pass
