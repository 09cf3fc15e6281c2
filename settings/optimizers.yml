# The learning rate of each other optimizer, for a run whose shipped rate was chosen for SOAP.
# docs/performance.md has Atari's trials. The others are from three seeds of A3C and of PPO on CartPole, Pendulum and
# LunarLander, at rates a factor of two apart. Adam did about equally well from 2e-3 to 8e-3.

Adam: &adam
  atari: {lr: 1e-3}
  gymnasium: {lr: 4e-3}
LrSchedAdam: *adam

RMSprop: &rmsprop
  atari: {lr: lin_1e-3}
  gymnasium: {lr: lin_8e-3}
RMSpropTFLike: *rmsprop
