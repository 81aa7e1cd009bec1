"""A run's pins: the hashes and versions of all that its result depends on."""
