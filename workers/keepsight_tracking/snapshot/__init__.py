"""Trackers as bytes."""
