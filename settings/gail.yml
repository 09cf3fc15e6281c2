# GAIL, as changes to ppo.yml.

default:
  normalize_rewards: false  # they are never read

atari:
  normalize_rewards: false

CartPole: {steps: 100k}
