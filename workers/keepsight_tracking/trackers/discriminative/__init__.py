"""Discriminative and hybrid models, which tell the target from its surroundings."""
