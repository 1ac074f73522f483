"""Motion models: where the target is expected next."""
