"""Results, for people.

`wording` and `summary` turn a result into plain text, `timeline` does so for a history, and `terminal`
and `markdown` only lay that text out. The tool's own text is ASCII, and never relies on colour.
"""
