"""Where reflexes act: retries, renewals and fallbacks on the agent's behalf."""
