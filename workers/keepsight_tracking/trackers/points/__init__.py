"""Trackers on points and optical flow."""
