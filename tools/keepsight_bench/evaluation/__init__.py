"""Runs trackers over labelled clips, and scores them."""
