"""Reports laid out for the terminal."""
