"""Lessons: a run's claims, added to those of earlier runs.

`topics` reads the claims out of a result, `merging` gives them ids, and `errors` finds what they answer.
`sharing` merges those of several folders, `terms` reads a query, and `format_1` migrates old lessons.
"""
