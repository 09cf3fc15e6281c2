# Settings for everything but Atari: the default entry, then changes for single environments.

default:
  steps: 1M
  envs_per_worker: 16
  num_steps: 16
  optimizer: Soap
  lr: 1e-3
  max_grad_norm: 5
  value_coef: 1.0
  normalize_loss: true
  net_arch: [64, 64]
  hidden_size: 64
  normalize_observations: true
  normalize_rewards: true

CartPole-v1: &balance
  steps: 200k
  gamma: 0.98

CartPoleNoVel-v1:
  <<: *balance
  steps: 400k

Acrobot-v1:
  steps: 200k

Pendulum-v1:
  steps: 300k
  gamma: 0.95
  tau: 0.9
  entropy_coef: 0

LunarLander-v3:
  steps: 800k
  gamma: 0.995
  num_steps: 32

MiniGrid:
  steps: 200k
  env_wrapper: [minigrid.wrappers.ImgObsWrapper]
  net_arch: [64]
  gamma: 0.95
