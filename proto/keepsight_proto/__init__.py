"""Keepsight's public messages, limits and errors."""
