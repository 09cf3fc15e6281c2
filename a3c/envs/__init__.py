"""Environments: id resolution, Atari games, spaces and batches."""
