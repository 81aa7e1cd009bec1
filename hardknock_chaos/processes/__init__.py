"""Child processes whose whole tree ends with them, and the sandbox that they may run in."""
