"""What runs leave behind: one SQLite database, to which each trial is committed as it ends.

`store` is the usual way in; `pruning` and `reading` open the database for themselves. `database` lets Trio
drive aiosqlite, `schema` holds the migrations, and `ids` finds what a typed id means. `learning` merges each
run's reflexes and lessons into those that are stored.

Beside the database, `liveness` tells a running run from a dead one, `launches` logs the trials under way and
`debts` marks a run that is not yet reported. `cassettes`, `baselines`, `exports` and `lesson_block` handle
the files that users keep.
"""
