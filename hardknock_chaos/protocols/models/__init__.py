"""The APIs of the model providers."""
