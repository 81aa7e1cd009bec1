import signal
import subprocess
import sys

from hardknock_chaos.common.files import drafts_of, replacing

WRITER = """
import pathlib, sys
from hardknock_chaos.common.files import replacing
with replacing(pathlib.Path(sys.argv[1])) as stream:
    stream.write("half")
    print(flush=True)
    input()
"""


def test_the_next_write_removes_a_dead_writers_draft_and_nothing_else(tmp_path):
    (file := tmp_path / "a[1].json").write_text("old")
    (users := tmp_path / ".a[1].json.1").touch()
    with subprocess.Popen([sys.executable, "-c", WRITER, file], stdin=-1, stdout=-1) as writer:
        writer.stdout.readline()
        with replacing(file) as stream:
            stream.write("new")
        writer.kill()
    assert (writer.returncode, len(drafts_of(file)), file.read_text()) == (-signal.SIGKILL, 1, "new")
    with replacing(file) as stream:
        stream.write("newer")
    assert set(tmp_path.iterdir()) == {file, users}
