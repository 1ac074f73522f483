"""Localisation: the loops that turn a model's scores into a box."""
