"""A trial's own clock, which can jump over the time in which everything only waits.

`clock.py` is what the rest of a trial uses. `skipper.py` decides when to jump, and `native/` is the C library
that makes unmodified programs follow."""
