"""Trains and exports the network of `siam`. Needs the `train` extra."""
