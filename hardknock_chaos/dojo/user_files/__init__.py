"""Lists and hashes of files in the user's real folders, which show a change during a run."""
