"""Keeping what repeats only once. Each request to a model holds the whole conversation so far.

`hunks.py` compares two texts, and `changes.py` two JSON values. `series.py` keeps each of many values as
changes to an earlier one, and `events.py` does the like for the events of streams.
"""
