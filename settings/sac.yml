# SAC. Running statistics would change the meaning of stored rewards, so they are off.

default:
  memory: none

gymnasium:
  workers: 2
  envs_per_worker: 2
  num_steps: 4
  updates_per_step: 0.5
  buffer_size: 1M
  learning_starts: 10k
  optimizer: Adam
  lr: 1e-3
  gamma: 0.98
  max_grad_norm: 1000
  net_arch: [256, 256]
  normalize_rewards: false

Pendulum:
  steps: 10k
  learning_starts: 500
  batch_size: 128
  lr: 3e-3
  target_rate: 0.03
  return_steps: 3
  initial_temperature: 0.2
  net_arch: [64, 64]

# A job is paid for dozens of turns after its bid.
JobAuction:
  steps: 100k
  envs_per_worker: 96
  num_steps: 32
  batch_size: 768
  updates_per_step: 0.005
  return_steps: 24
  lr: 3e-3
  target_rate: 0.05
  initial_temperature: 0.02
  net_arch: [64]
  normalize_rewards: true
