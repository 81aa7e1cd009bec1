"""Sets up what the trials of a run share: the snapshot, worktrees, supervisor, Toxiproxy and locks."""
