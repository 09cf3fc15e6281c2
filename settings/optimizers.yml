# The learning rate of each other optimizer, for a run whose shipped rate was chosen for SOAP.

Adam: &adam
  atari: {lr: 1e-3}
  gymnasium: {lr: 1e-3}
LrSchedAdam: *adam

RMSprop: &rmsprop
  atari: {lr: lin_1e-3}
  gymnasium: {lr: lin_1e-3}
RMSpropTFLike: *rmsprop
