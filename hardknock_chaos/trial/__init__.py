"""One trial: a spec goes in, and a verdict with its artifacts comes out.

Everything that a trial starts (worktree, gateway, services, agent, checks) lives in its nursery, and is
gone when `run_trial` returns, however it ends.
"""
