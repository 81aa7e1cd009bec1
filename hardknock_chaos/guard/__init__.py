"""Armed reflexes around a real command: a trial's services, with no worktree or faults. See `run.py`."""
