# What `python -m a3c.tune` searches, unless --search-space names another file.
# A list gives choices. `low` and `high` give a range, of whole numbers if the setting takes only those.
lr: {low: 1e-4, high: 1e-2, log: true}
gamma: [0.9, 0.95, 0.98, 0.99, 0.995]
tau: [0.7, 0.8, 0.9, 0.95, 1.0]
entropy_coef: {low: 1e-4, high: 0.1, log: true}
value_coef: {low: 0.25, high: 4, log: true}
num_steps: [4, 8, 16, 32]
hidden_size: [32, 64, 128, 256]
net_arch: [[64], [128], [64, 64], [256, 128]]

# These are searched only for the algorithms that read them.
epochs: [2, 4, 8]
batch_size: [64, 128, 256, 512]
clip_range: [0.1, 0.2, 0.3]
max_kl: {low: 1e-3, high: 1, log: true}
target_rate: {low: 2e-3, high: 0.1, log: true}
