# A2C takes A3C's settings. Two workers of half as many environments make an update as large as one of A3C's.

gymnasium:
  workers: 2
  envs_per_worker: 8

atari:
  workers: 2
  envs_per_worker: 16
