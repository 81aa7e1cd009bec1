"""Turns a trial's history into a verdict and findings. No I/O.

Start at `judge.py`, which alone decides the verdict. Its input is a `Case`. `findings/` names what the agent
did, `forbidden.py` applies the task's `forbid` rules, and `upstream.py` tells real outages from faults.
"""
