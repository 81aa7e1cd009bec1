"""Armed reflexes around a real command.

`run` sets the trial's own stage with no worktree and no faults. `scope` picks the reflexes, `rules` enforces
`forbid`, and `log` stands where a trial has its history. `command` and `keeper` run the command, with its
`environment` and `inputs`.
"""
