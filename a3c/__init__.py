"""Asynchronous advantage actor-critic, for the best score per CPU-minute."""

__version__ = "0.1.0"
