"""Making a claim cover every step of the agent. See "Every step" in docs/certification.md.

`steps` reads the steps out of histories, `trials` moves a fault from step to step and finds the weakest,
and `summary` says what was covered.
"""
