"""The nightly gate. No I/O.

`recording` is the agenda of `baseline`, and `screening` that of `run --baseline`. `night` checks each
condition, and `confirmation` is the test that keeps one unlucky trial from raising an alarm.
"""
