"""Whether the clock ever jumps over real work."""
