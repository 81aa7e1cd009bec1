"""A campaign: its settings as pydantic models, and the loader that makes them from a YAML file.

`model/` has the settings, and a new key is a field there. `yaml/` reads a file into nodes that keep their
lines, and `loading/` builds and checks the models. `commands/` works out which files the commands use.
"""
