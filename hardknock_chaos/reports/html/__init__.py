"""report.html: one file that needs no network.

`page` lays out the summary with the templates, and adds the pictures of `charts` and the history of `trend`.
`trials` and `details` pack the trials, which report.js unpacks on demand.
"""
