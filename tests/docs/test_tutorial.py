"""The tutorial, followed to the letter: its files are saved, its commands run and its output compared."""

import os
import re
import subprocess

import pytest

from tests.docs.pages import code_blocks
from tests.support import ROOT
from tests.support.lab import COMMAND


def steady(text):
    """Without what differs between runs: ids, times, counts and padding."""
    return " ".join(re.sub(r"\b[rtx]-[0-9a-f]{8,}|\d[\d.]*(ms|s|x)?", "N", text).split())


def save(folder, text):
    """A block's first line names its file, which it replaces or extends."""
    extends, name = re.match(r"# (the end of )?(\S+)\n", text).groups()
    with (folder / name).open("a" if extends else "w") as file:
        file.write(text)


def type_in(folder, line):
    environment = {
        **os.environ,
        "PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}",
        "COLUMNS": "100",
    }
    done = subprocess.run(line, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
    promised = re.search(r"# exits (\d)", line)
    assert done.returncode == (int(promised[1]) if promised else 0), f"{line}\n{done.stdout}{done.stderr}"
    return done.stdout


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_tutorial_works_as_written(tmp_path):
    folder, printed = tmp_path, ""
    for language, text in code_blocks(ROOT / "docs/tutorial.md"):
        if text.startswith("# "):
            save(folder, text)
        elif language == "sh":
            printed = ""
            for line in text.splitlines():
                if line.startswith("cd "):
                    folder /= line.removeprefix("cd ")
                else:
                    printed += type_in(folder, line)
        else:
            for line in text.splitlines():
                assert steady(line) in steady(printed), printed
    assert (folder / "baseline.json").is_file()
