# The usual values of the learning settings. An algorithm whose update is not A3C's starts from these, because A3C's own
# were tuned for its update alone.

default:
  optimizer: LrSchedAdam
  lr: 7e-4
  momentum: 0.9
  conv_lr_scale: 1
  max_grad_norm: 0.5
  num_steps: 8
  gamma: 0.99
  tau: 0.95
  entropy_coef: 0.01
  value_coef: 0.5
  normalize_loss: false
  loss_reduction: mean
  log_barrier: 0
  action_repeat: 1
  repeat_bonus: 0
  global_pool: false
