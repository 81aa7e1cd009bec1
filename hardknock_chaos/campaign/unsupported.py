"""Parts of the campaign format that this version cannot run. They are refused by name, never ignored."""

KEYS = {
    "Campaign": {"verify_reflexes", "candidates", "prices", "isolation"},
    "Limits": {"cost"},
    "Agent": {"files", "version"},
    "Service": {"files", "fallback"},
    "Task": {"decision", "cohort", "files", "outputs", "require", "forbid", "mutants", "noop_passes"}
    | {"hidden", "asks_for_help"},
    "Profile": {"require", "combine"},
    "Ladder": {"search"},
}
"""By model. Consulted only for a key that the model lacks."""

VALUES: dict[str, set[str]] = {}
"""By key. Consulted only for a value that is not among the key's choices."""
