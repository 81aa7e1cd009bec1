import os

import pytest

from tests.support import ROOT

BIN = ROOT / ".venv" / "clients" / "suites" / "bin"


@pytest.fixture
def installed(monkeypatch):
    """Puts the real inspect-ai and pytest first on PATH."""
    if not BIN.exists():
        pytest.skip("needs `make clients`")
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
