"""Trackers to measure the others against."""
