"""`scan`: from the command that runs an agent to a campaign and its answer."""
