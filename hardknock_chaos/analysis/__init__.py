"""What finished trials add up to: scorecards, comparisons and lessons.

It asks for no trial, and does no I/O.
"""
