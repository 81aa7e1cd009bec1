"""The files that users keep or commit: baselines, cassettes, reflex exports and lesson blocks."""
