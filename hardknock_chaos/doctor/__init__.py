"""One fault-free trial, explained: `visit` runs it, `watch` observes its processes, `diagnosis` reasons."""
