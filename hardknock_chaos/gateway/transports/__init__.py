"""The ways in which an agent reaches the gateway: HTTP, stdio, programs and TCP."""
