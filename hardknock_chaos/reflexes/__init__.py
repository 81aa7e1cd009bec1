"""The reflexes, one file each. No I/O.

A reflex reads a symptom out of a failing trial's history, never out of the profile that caused it, and
fits its parameters to all the symptoms of a run. Once armed, it gets the outcome of each attempt and
answers with an action, which the gateway performs.
"""
