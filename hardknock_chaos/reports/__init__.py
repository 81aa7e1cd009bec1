"""Results, for people to read.

`wording` puts results into sentences, and `model` arranges those into one summary made of blocks. `terminal`,
`markdown`, `junit` and `html` only lay the blocks out, and `files` writes them. The tool's own text is ASCII,
and never relies on colour.
"""
