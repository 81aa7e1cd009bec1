"""Known clients against a small real model, served on loopback by llama.cpp."""
