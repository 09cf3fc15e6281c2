# DQN. Running statistics would change the meaning of stored rewards, so they are off.
# `schedule_steps` repeats each budget, so that epsilon falls just as fast under `--steps none`.

default:
  memory: none

gymnasium:
  steps: 200k
  schedule_steps: 200k
  workers: 2
  envs_per_worker: 4
  num_steps: 8
  batch_size: 128
  updates_per_step: 0.125
  optimizer: LrSchedAdam
  lr: 2e-3
  max_grad_norm: 10
  return_steps: 3
  target_rate: 0.02
  exploration_fraction: 0.2
  exploration_final_eps: 0.02
  normalize_rewards: false

atari:
  schedule_steps: 10M
  workers: 2
  envs_per_worker: 16
  num_steps: 4
  batch_size: 64
  updates_per_step: 0.03125
  buffer_size: 300k
  color: false  # it would double the buffer
  egocentric: false  # frames that are shifted apart cannot be stored once for several observations
  learning_starts: 20k
  optimizer: LrSchedAdam
  lr: 3e-4
  max_grad_norm: 10
  return_steps: 3
  priority_exponent: 0.5
  target_rate: 1
  target_update_interval: 8k
  exploration_fraction: 0.05
  normalize_rewards: false
  reward_transform: clip
  eval_temperature: 1  # the final epsilon stays on: a greedy agent may never serve

CartPole: {steps: 40k, schedule_steps: 40k, gamma: 0.98}
Acrobot: {steps: 70k, schedule_steps: 70k, gamma: 0.98}
BitFlip:
  steps: 30k
  schedule_steps: 30k
  hindsight: 0.8
  return_steps: 1
  gamma: 0.9
  net_arch: [128, 128]
  exploration_final_eps: 0.1
classic.tictactoe_v3:
  steps: 50k
  schedule_steps: 50k
  envs_per_worker: 16
  num_steps: 4
  return_steps: 1
  exploration_final_eps: 0.1
