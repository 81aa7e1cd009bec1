"""The files that a run keeps beside the database while it is under way, or may be resumed."""
