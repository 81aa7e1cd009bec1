"""How long `scan` takes, with the real openai SDK."""
