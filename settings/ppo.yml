# PPO. From A3C's settings it takes the network, the environment and the budget.
# A round is workers x envs_per_worker x num_steps steps.

gymnasium:
  workers: 2
  envs_per_worker: 16
  num_steps: 32
  batch_size: 256
  epochs: 6
  optimizer: Soap
  lr: 2e-3
  max_grad_norm: 5
  value_coef: 1.0
  entropy_coef: 0.003
  normalize_loss: true
  memory: none

atari:
  envs_per_worker: 16
  num_steps: 16
  batch_size: 128
  epochs: 2
  optimizer: Soap
  lr: 7e-4
  tau: 0.9
  max_grad_norm: 5
  value_coef: 2.0
  normalize_loss: true
  memory: none

CartPole: {steps: 60k, num_steps: 16, gamma: 0.98}
# The cart drifts slowly off the track. A short horizon hardly sees that, and running statistics follow it.
CartPoleNoVel: {steps: 80k, num_steps: 16, epochs: 4, gamma: 0.99, normalize_until: 32k, memory: lstm}
Acrobot: {steps: 100k}
Pendulum: {steps: 100k, gamma: 0.95, tau: 0.9, entropy_coef: 0}
LunarLander: {steps: 200k, gamma: 0.995}
MiniGrid: {gamma: 0.95}
Warehouse: {memory: gru, gamma: 0.9, tau: 0.8, entropy_coef: 0.05, epochs: 3, envs_per_worker: 64, num_steps: 8}
JobAuction: {steps: 130k, envs_per_worker: 192, num_steps: 16, batch_size: 1536, epochs: 4, lr: 3e-3, gamma: 0.98, memory: lstm}
