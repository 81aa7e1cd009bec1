"""What finished trials add up to. Nothing here asks for a trial or does I/O.

scorecard, differences   each agent's figures in one run, and whether two agents differ
contrast, comparability  what changed between two runs, and whether they can be compared
overload                 whether a busy machine may have caused failures
lessons/                 a run's claims, added to those of earlier runs
"""
