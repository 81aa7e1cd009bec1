"""The faults, one file each. No I/O.

A fault is its settings plus `strike`, which returns an effect as data (`effects.py`). When it strikes is
the common schedule's business (`schedule.py`), and the gateway performs the effect on whatever transport
the request came over. `in_words` names it in reports.

A new fault is one file, one entry point in pyproject.toml and one test.
"""
