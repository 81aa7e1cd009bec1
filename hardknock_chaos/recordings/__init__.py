"""Recorded exchanges with a service, and how a later trial's requests are matched to them. No I/O.

`recording.py` is the data, and `stored.py` its compact form. `matching.py` and `replies.py` take out of a
request and a reply whatever differs between equal trials. `playback.py` picks the reply for a request, or
explains a mismatch.
"""
