"""Scripts for the user's interpreter, which may be older than ours and lacks this package."""
