"""How fast, and how safe, skipping idle time is."""
