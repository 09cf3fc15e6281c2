# DDPG, as changes to td3.yml.

default:
  critics: 1
  target_noise: 0
  policy_delay: 1
