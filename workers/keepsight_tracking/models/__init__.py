"""Statistical models: what is learned about the target."""
