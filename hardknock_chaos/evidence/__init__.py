"""What runs leave behind: one SQLite database, to which each trial is committed as it ends.

`store` is the way in. `database` lets Trio drive aiosqlite, `schema` holds the migrations, `liveness`
tells a running run from a dead one, and `ids` finds what a typed id means. `learning` merges
each run's reflexes and lessons into those that are stored. `cassettes` reads and writes
the files that keep recordings between runs.
"""
