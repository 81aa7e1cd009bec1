"""Results, for people.

`summary` turns a result into plain text (`view`), which `terminal`, `markdown`, `junit` and `html` lay out,
and `files` writes. `timeline` words a history. The tool's own text is ASCII, and never relies on colour.
"""
