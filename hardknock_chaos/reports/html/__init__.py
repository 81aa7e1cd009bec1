"""report.html: one file that needs no network.

`page` lays out the summary with the templates, and adds the pictures of `charts` and the history of `trend`.
`trials`, `details` and `search` pack the trials, which the files of scripts/ unpack on demand.
"""
