"""The named trackers: a folder a family, and a module with an `ENTRY` for each name."""
