"""The reflexes, one file each. No I/O.

A reflex reads a symptom out of a failing trial's history, never out of the profile that caused it, and
fits its parameters to all the symptoms of a run. At work, it is shown what the wire showed of an attempt and
answers with a move, which the gateway performs.
"""
