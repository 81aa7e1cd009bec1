"""The dojo: disposable worktrees for agents to work in, and the processes that run there.

A worktree of the user's repository is not isolation: it shares their stash, branches, config, hooks and
history. So files travel one way, through copies that know less at each step:

    the user's files -> snapshot  one tree with no history, in a private store       (snapshot.py)
                     -> base      plus a candidate's patch, minus the hidden paths   (base.py)
                     -> slot      a pooled worktree with a tiny repository           (pool.py, slot.py)

The repository that an agent sees is scenery (scenery.py). It borrows only the objects of visible files, is
rewritten for a trial or its checks if anything touched it, and never read. To learn what an agent did,
the harness compares `lstat` stamps, whose ctime no program can set (files.py), and hashes what differs with a
git directory and an index of its own (worktree.py). A trial thus costs a few walks of the tree and work in
proportion to the change, and nothing that the agent does to git can alter its patch or run in the harness.

None of this is a security boundary: without a sandbox, an agent can open any file that its user can.
"""
