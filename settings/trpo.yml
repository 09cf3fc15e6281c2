# TRPO. `lr`, `epochs`, `batch_size` and the optimizer are the critic's.

default:
  memory: none

gymnasium:
  workers: 2
  envs_per_worker: 16
  num_steps: 32
  epochs: 4
  optimizer: Adam
  lr: 3e-3
  max_grad_norm: 5
  entropy_coef: 0
  max_kl: 0.02
  damping: 0.02
  activation: tanh

atari:
  envs_per_worker: 16
  num_steps: 32
  epochs: 2
  optimizer: Adam
  lr: 3e-4
  gamma: 0.98
  max_kl: 0.005
  precision: float32  # the line search compares tiny differences

CartPole: {steps: 60k, gamma: 0.99}  # a shorter horizon hardly sees the cart drift off the track
Acrobot: {steps: 120k}
Pendulum: {steps: 160k, gamma: 0.95, tau: 0.9, envs_per_worker: 4, num_steps: 200, max_kl: 0.03}  # whole episodes
