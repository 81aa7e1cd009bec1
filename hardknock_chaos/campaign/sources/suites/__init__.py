"""The sources whose tasks another tool runs and grades: Inspect and pytest."""
