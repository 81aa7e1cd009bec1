"""A campaign: its settings as pydantic models, and the loader that makes them of a YAML file.

`document.py` reads the file into nodes that keep their line and their text as typed. `builder.py` makes a
model of a node and `references.py` checks what spans several; both note mistakes and go on, so that
`loader.py` reports them all at once. A new key is a field on a model.
"""
