"""Examines what the agent left behind, and runs the task's checks on it."""
