"""Which trial to run next, and what the results mean. No I/O.

A study is asked for an order and told the trial that came of it. It never waits and knows nothing of
processes or limits, so a simulation can drive it as well as the scheduler can.
"""
