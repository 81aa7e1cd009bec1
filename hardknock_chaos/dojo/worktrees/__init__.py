"""The pool of disposable worktrees, and the patch of what an agent changed in one."""
