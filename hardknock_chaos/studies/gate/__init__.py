"""The nightly gate. No I/O.

`recording` is the agenda of `baseline`, `screening` that of `run --baseline`, and `confirmation` the test
that keeps one unlucky trial from raising an alarm.
"""
