# GAIL, as changes to ppo.yml.

default:
  normalize_rewards: false  # they are never read

CartPole: {steps: 100k}
