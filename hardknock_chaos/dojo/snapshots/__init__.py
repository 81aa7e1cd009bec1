"""Copies the user's workspace into a private git store, as one tree with no history."""
