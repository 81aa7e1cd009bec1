"""The adaptive search of a ladder, on levels numbered from 0. See docs/certification.md.

`search` feeds results to an `EProcess`, which certifies, and to `audit`, which looks for dips. It takes its
next level from `steering`. `envelopes/step_search.py` connects it to real trials.
"""
