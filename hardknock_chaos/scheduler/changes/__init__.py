"""What a run tested, in a readable form, and what has changed since its baseline or the last run."""
