"""The wrapper that gives any tracker `lost` and `redetected`."""
