import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="package")
def bank():
    """The address of real_bank_server.py."""
    command = [sys.executable, str(Path(__file__).with_name("real_bank_server.py"))]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()
