"""The JSON Schema and the fault reference, both generated from the models."""
