"""report.html: one file that needs no network.

`page` renders the templates from the summary and from `answer`, `charts`, `fixes` and `trend`. `trials` and
`details` pack the trials, which report.js unpacks on demand.
"""
