"""Redirection to a worktree of the variables and editable installs that lead into the user's checkout."""
