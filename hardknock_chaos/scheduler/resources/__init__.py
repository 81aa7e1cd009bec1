"""What the trials of a run share: the worktrees, the supervisor, Toxiproxy and the locks on services."""
