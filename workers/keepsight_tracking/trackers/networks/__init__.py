"""Trackers on trained networks."""
