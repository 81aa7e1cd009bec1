"""Starts the runs of `baseline`, `replay` and `reflex verify`."""
