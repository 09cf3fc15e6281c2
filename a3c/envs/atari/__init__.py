"""All that is particular to Atari. General code reaches it through `envs.kind.Kind`."""
