# ACKTR. `lr` caps the natural gradient's step, and `max_kl` usually binds first.
# The cap falls over the second half of the run.

default:
  memory: none

gymnasium:
  workers: 2
  envs_per_worker: 8
  num_steps: 16
  lr: 0.25
  max_kl: 0.002
  damping: 0.01
  normalize_loss: true
  activation: tanh

atari:
  envs_per_worker: 16
  num_steps: 16
  lr: 0.25
  max_kl: 0.001
  damping: 0.01
  normalize_loss: true

# The cart drifts slowly off the track. A short horizon hardly sees that, and running statistics follow it.
CartPole: {steps: 100k, gamma: 0.997, num_steps: 32, max_kl: 0.001, normalize_until: 16k}
# Until the goal is first reached, only a critic that rates new states too well draws the policy up. A natural gradient
# fits the constant reward within a few thousand steps, unless `value_coef` holds it back.
Acrobot: {steps: 150k, num_steps: 8, normalize_loss: false, entropy_coef: 0, value_coef: 0.1}
Pendulum: {gamma: 0.95, tau: 0.9, entropy_coef: 0}
