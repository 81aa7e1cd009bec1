"""The dojo: disposable worktrees for agents to work in.

A worktree of the user's own repository would share their stash, branches, config, hooks and history. So files
travel one way, through copies that each hold less:

    the user's files -> snapshot  one tree with no history, in a private store       (snapshots/)
                     -> base      plus a candidate's patch, minus the hidden paths   (worktrees/base.py)
                     -> slot      a pooled worktree, lent to one trial               (worktrees/pool.py)

The git repository that an agent sees holds only the visible files, and the harness never reads it. To learn
what an agent did, the harness compares `lstat` stamps, whose ctime no program can set (files.py), and diffs
the files that differ in a repository of its own (worktrees/patch.py). A trial thus costs two walks of the
tree plus work in proportion to the change, and nothing that the agent does to git can alter its patch.

None of this is a security boundary: without a sandbox, an agent can open any file that its user can.
"""
