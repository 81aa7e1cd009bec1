"""The scheduler, which runs the trials that studies ask for, within a campaign's limits. Start at run.py."""
