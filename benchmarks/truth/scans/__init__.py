"""Generated agents through `scan`, each with a loopback server that counts its calls."""
