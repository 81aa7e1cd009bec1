"""Snapshots: copies of the user's workspace in a private git store, each one tree with no history."""
