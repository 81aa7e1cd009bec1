"""Lessons: what a run's results claim, added to what earlier runs claimed. No I/O.

`topics` reads the claims out of a result, and `book` gives them ids, merges them and ages them.
"""
