"""Making a claim cover every step of the agent. See "Every step" in docs/certification.md.

`steps` reads the steps out of histories, `placing` says where a fault can be moved to, `trials` tries those
places and finds the weakest, and `summary` says what was covered.
"""
