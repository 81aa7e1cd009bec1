"""A history goes in; a verdict and its findings come out. No I/O.

The verdict follows from the agent's exit, the checks on the end state, `forbid` and the findings under
`fail_on`. Other traffic can only withhold a verdict, as when a fault was not exercised, and other findings
only explain it.
"""
