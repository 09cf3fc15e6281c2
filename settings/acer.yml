# ACER. The workers divide the buffer among them.

gymnasium:
  envs_per_worker: 16
  num_steps: 16
  optimizer: Soap
  lr: 2e-3
  max_grad_norm: 5
  value_coef: 1.0
  normalize_loss: true
  max_kl: 1
  buffer_size: 20k
  replays: 2

atari:
  envs_per_worker: 16
  num_steps: 16
  optimizer: Soap
  lr: 7e-4
  gamma: 0.98
  max_grad_norm: 5
  value_coef: 2.0
  normalize_loss: true
  max_kl: 1
  buffer_size: 50k
  learning_starts: 10k
  replays: 1

CartPole: {steps: 100k, gamma: 0.98}
Acrobot: {steps: 150k}
