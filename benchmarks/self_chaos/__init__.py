"""Kills the harness itself, and checks what a resumed run makes of it."""
