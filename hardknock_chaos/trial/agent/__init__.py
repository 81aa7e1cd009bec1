"""Runs the agent, and records what it prints and leaves behind."""
