# The usual entropy bonus, for a loss that has A3C's other settings but neither its held actions nor its log barrier.

atari:
  entropy_coef: 0.01
  log_barrier: 0
  action_repeat: 1
  repeat_bonus: 0
