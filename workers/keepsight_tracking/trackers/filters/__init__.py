"""Correlation filters."""
