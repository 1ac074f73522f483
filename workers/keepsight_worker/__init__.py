"""The process that holds sessions: it decodes, schedules and checkpoints."""
