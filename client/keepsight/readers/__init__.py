"""The files that people write or draw: tables of boxes, and masks."""
