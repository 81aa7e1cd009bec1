"""What the architecture page promises of the source."""

import ast
import re
from collections import Counter

from tests.support.lab import ROOT

PACKAGE = ROOT / "hardknock_chaos"


def test_each_public_class_name_is_used_once():
    names = Counter(
        node.name
        for file in PACKAGE.rglob("*.py")
        for node in ast.parse(file.read_bytes()).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_the_page_names_every_package_and_only_paths_that_exist():
    page = (ROOT / "docs/internals/architecture.md").read_text(encoding="utf-8")
    named = set(re.findall(r"`(\w+/[\w/.]*)`", page)) - {"hardknock_chaos/", "tests/"}
    assert [path for path in named if not (PACKAGE / path).exists()] == []
    assert {f"{file.parent.name}/" for file in PACKAGE.glob("*/__init__.py")} <= named
