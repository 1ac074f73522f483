"""Streams real clips at the service, and measures what they cost."""
