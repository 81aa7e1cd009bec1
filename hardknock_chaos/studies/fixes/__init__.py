"""Whether a reflex or a candidate helps, by fresh pairs of trials. No I/O.

`evidence` is the statistics, `pairs` runs one comparison, `reflex` and `candidate` choose the comparisons
that a fix must pass, `merging` joins two runs' accounts, and `verification` is the agenda of `reflex verify`.
"""
