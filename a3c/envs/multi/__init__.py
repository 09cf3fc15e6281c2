"""PettingZoo games, shown to the trainer as one environment."""
