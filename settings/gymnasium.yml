# Settings for single environments: a family (an id up to its first dash), and then an id.
# Any other environment gets the built-in defaults, which are in a3c/config/schema.py.

CartPole:
  steps: 200k
  gamma: 0.98
  memory: none

CartPoleNoVel:
  steps: 400k

# Random play almost never reaches the goal. A critic that learns slowly keeps rating new states too well, and that
# draws the policy up to it.
Acrobot:
  steps: 300k
  optimizer: LrSchedAdam
  lr: 1e-3
  max_grad_norm: 0.5
  normalize_loss: false
  num_steps: 8
  entropy_coef: 0
  memory: none
  activation: tanh

Pendulum:
  steps: 300k
  gamma: 0.95
  tau: 0.9
  entropy_coef: 0
  memory: none

LunarLander:
  steps: 600k
  lr: 3e-3
  gamma: 0.995
  entropy_coef: 0.003
  memory: none

Taxi:
  steps: 500k
  memory: none
  normalize_observations: false
  net_arch: [128]
  gamma: 0.95
  lr: 3e-3
  eval_episodes: 100

MiniGrid:
  env_wrapper: [minigrid.wrappers.ImgObsWrapper]
  net_arch: [64]
  lr: 3e-3
  gamma: 0.95
  num_steps: 8

MiniGrid-DoorKey-5x5-v0:
  steps: 120k

# MuJoCo
HalfCheetah: &locomotion
  gamma: 0.98
  tau: 0.9
  entropy_coef: 0
  log_std_init: -1
  memory: none
  net_arch: [128, 128]
  eval_episodes: 5
Ant: *locomotion
Hopper: *locomotion
Walker2d: *locomotion

# PyBullet
HalfCheetahBulletEnv: *locomotion
AntBulletEnv: *locomotion
HopperBulletEnv: *locomotion
Walker2DBulletEnv: *locomotion

Warehouse:
  steps: 500k
  gamma: 0.9
  tau: 0.8
  entropy_coef: 0.05
  net_arch: [128, 128]
  normalize_observations: false
  eval_episodes: 48

# PettingZoo
classic.tictactoe_v3:
  steps: 250k
  memory: none
  net_arch: [128, 128]
  envs_per_worker: 64
  num_steps: 4
  lr: 3e-3
  entropy_coef: 0.1
  normalize_observations: false
  normalize_rewards: false
  eval_episodes: 500

JobAuction:
  steps: 400k
  envs_per_worker: 96
  net_arch: [64]
  hidden_size: 32
  eval_episodes: 3
