"""The adaptive search of a ladder, on levels numbered from 0. See docs/reference/certification.md.

`search` picks each level, and feeds the result to an `EProcess`, which certifies, and to `audit`, which looks
for dips. `envelopes/step_search.py` connects it to real trials.
"""
