"""How much an agent can take under one profile: sweeps, searches, requirements and combinations."""
