"""Generative models, which describe the target alone."""
