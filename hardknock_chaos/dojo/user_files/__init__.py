"""Lists and hashes files in the user's real folders, so that a change during a run is noticed."""
