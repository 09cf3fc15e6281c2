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
