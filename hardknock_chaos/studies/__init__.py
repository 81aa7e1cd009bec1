"""The studies: which trial to run next, and what the results mean. No I/O, so a simulation can drive them.

A claim is certified in `stats/e_process.py`. A `require` gets there through `envelopes/requirements.py`,
and a search through `envelopes/search_study.py`. Each line here uses only those below it:

    workflows/                      one class for each command, which lists its studies in order
    fixes/, regression/, planning/  whether a fix helps; the nightly gate; what a run will cost
    envelopes/, preflight/          sweeps, searches, `require` and `combine`; controls and mutants
    coverage/, search/              trying a fault at every step; choosing a search's next level
    stats/                          the statistical tests
    study, series, sample           the ask-and-tell interface; one condition's trials; how results count
"""
