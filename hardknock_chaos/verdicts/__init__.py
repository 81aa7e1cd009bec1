"""A history goes in; a verdict and its findings come out. No I/O.

The verdict follows from the agent's exit and from the checks on the end state. Apart from `forbid`,
traffic can only withhold a verdict, as when a fault was not exercised. Findings explain a verdict and never
decide it.
"""
