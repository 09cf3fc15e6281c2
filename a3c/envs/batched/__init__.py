"""Batched simulators: any `gymnasium.vector.VectorEnv`, and EnvPool."""
