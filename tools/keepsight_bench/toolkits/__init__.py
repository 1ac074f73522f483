"""Adapters with which the `got10k` and VOT toolkits run our trackers."""
