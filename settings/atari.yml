# Atari settings. They are the same for every game. `large` lies over `fast`, and `classic` stands alone.

default:
  rescale_rewards: false
  action_masks: false
  image_size: none
  scale_each_input: false
  cap_episodes: false
  eval_episodes: 10

fast:
  steps: 10M
  envs_per_worker: 16
  num_steps: 8
  action_repeat: 2
  repeat_bonus: 0.012
  precision: auto
  optimizer: Soap
  lr: 1e-3
  conv_lr_scale: 10
  momentum: 0.8
  gamma: 0.97
  final_gamma: 0.995
  gamma_steps: 3M
  adaptive_gamma: true
  tau: 0.85
  entropy_coef: 0
  log_barrier: 0.003
  value_coef: 2.0
  max_grad_norm: 5
  normalize_loss: true
  conv_layers: [[16, 4, 4], [32, 3, 2], [32, 3, 2]]
  global_pool: true
  net_arch: [128]
  hidden_size: 128
  frame_stack: 2
  color: true
  max_pool: true
  egocentric: true
  count_lives: true
  reward_transform: sqrt
  normalize_observations: true
  normalize_rewards: true
  eval_temperature: 0.25

large:
  steps: 50M
  conv_layers: [[32, 8, 4], [64, 4, 2], [64, 3, 1]]
  net_arch: [512]
  hidden_size: 512
  frame_stack: 4
  optimizer: LrSchedAdam
  lr: 3e-4
  momentum: 0.9

classic:
  steps: 50M
  envs_per_worker: 1
  num_steps: 20
  optimizer: Adam
  lr: 1e-4
  gamma: 0.99
  tau: 1.0
  entropy_coef: 0.01
  value_coef: 0.5
  max_grad_norm: 40
  loss_reduction: sum
  normalize_loss: false
  normalize_observations: false
  normalize_rewards: false
  hidden_size: 512
  count_lives: true
  reward_transform: clip
  max_episode_length: 10000
  eval_temperature: 0
  eval_episodes: 3
