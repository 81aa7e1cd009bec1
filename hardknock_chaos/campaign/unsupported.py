"""Parts of the campaign format that this version cannot run. They are refused by name, never ignored."""

KEYS: dict[str, set[str]] = {}
"""By model. Consulted only for a key that the model lacks."""

VALUES: dict[str, set[str]] = {}
"""By key. Consulted only for a value that is not among the key's choices."""
