"""Performs reflexes: retries, renewals and fallbacks on the agent's behalf."""
