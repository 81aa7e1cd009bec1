"""What runs leave behind: one SQLite database, to which each trial is committed as it ends.

Start at `store.py`. `schema.py` has the tables, and `learning.py` merges each run's reflexes and lessons into
the stored ones. `running/` tracks the runs that are under way, and `files/` has the files that users keep.
"""
