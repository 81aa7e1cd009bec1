"""Sets up and runs the agent, keeps what it prints, and performs the faults that act on it."""
