"""Generated campaigns whose truth is known, and a count of the false claims made about them."""
