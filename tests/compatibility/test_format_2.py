"""A cassette of format 2, with each kind of change, shortened streams and dated headers."""

import shutil
import socket
from pathlib import Path


def test_the_cassette_answers_for_a_service_that_is_gone(lab, monkeypatch):
    shutil.copytree(Path(__file__).with_name("format-2"), lab.folder, dirs_exist_ok=True)
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MODEL_URL", f"http://127.0.0.1:{refusing.getsockname()[1]}")
        result = lab.run(lab.folder / "campaign.yaml")
    [control] = (trial for trial in result["trials"] if trial["purpose"] == "control")
    assert (control["verdict"], control["basis"]) == ("pass", "replayed")
