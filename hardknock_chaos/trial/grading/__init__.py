"""Runs a task's checks on the agent's work."""
