"""The built-in sources of a task set."""
