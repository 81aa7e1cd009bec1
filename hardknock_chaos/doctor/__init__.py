"""One fault-free trial, explained: `workflow` runs it, `observer` watches it, `diagnosis` reasons."""
