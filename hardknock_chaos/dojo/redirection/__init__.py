"""Makes variables and editable installs that lead into the user's checkout lead into a worktree."""
