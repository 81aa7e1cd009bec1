"""Parsing the Python code of a workspace."""

import ast
import threading
import warnings

_FILTERS_LOCK = threading.Lock()
"""The filters of warnings are the whole process's, and trials end in several threads."""


def parse_python(text: str) -> ast.Module:
    """As `ast.parse`, but it prints no warning about the code."""
    with _FILTERS_LOCK, warnings.catch_warnings(action="ignore"):
        return ast.parse(text)
