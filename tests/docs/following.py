"""Follows a page of the manual as a reader would. CONTRIBUTING.md says what each kind of block means."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

from tests.cluster.parts import wait_for
from tests.docs.pages import code_blocks, command_lines
from tests.support import ROOT, offline
from tests.support.lab import COMMAND

NOT_TESTED = "# not tested: "
# Settings for other programs. test_command_lines.py parses the commands in them.
ONLY_PARSED = ("cron", "json")
ID = r"\b[lrtx]-[0-9a-f]{8,}\b"
DURATION = r"\b(?:\d[\d.]*(?:ms|s|m|h))+\b"


def find_quote(quote, printed):
    """The real id for each id in the quoted line, or None if the line was not printed.

    Only ids, durations and line breaks may differ, and `...` stands for any text."""
    loose = {ID: f"({ID})", DURATION: DURATION, r"\.\.\.": ".*?"}
    pattern = "".join(
        next((freer for kind, freer in loose.items() if re.fullmatch(kind, part)), re.escape(part))
        for part in re.split(f"({'|'.join(loose)})", " ".join(quote.split()))
    )
    found = re.search(rf"(?<!\w){pattern}(?!\w)", " ".join(printed.split()))
    return found and dict(zip(re.findall(ID, quote), found.groups(), strict=True))


def edited(text, diff):
    """The text after a diff of one hunk, whose old lines it must have exactly once."""
    old, new = (
        "".join(line[1:] + "\n" for line in diff.splitlines() if not line.startswith(other)) for other in "+-"
    )
    assert text.count(old) == 1, f"{old!r} is not once in:\n{text}"
    return text.replace(old, new)


class Reader:
    """One shell in a copy of the repository's examples. Its network has only loopback."""

    def __init__(self, folder):
        self.cwd, self._log, self._start, self._ids = folder / "clone", folder / "log", 0, {}
        for name in ("campaigns", "fixtures"):
            shutil.copytree(ROOT / name, self.cwd / name, ignore=shutil.ignore_patterns("__pycache__"))
        (folder / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        environment = {
            "PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder),
            "XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"],
            "LANG": "C.UTF-8",
            # `pip install` builds with what is installed, and leaves the tests' own environment alone.
            **dict.fromkeys(["PIP_TARGET", "PYTHONPATH"], str(folder / "site")),
            "PIP_NO_INDEX": "1",
            "PIP_NO_DEPS": "1",
            "PIP_NO_BUILD_ISOLATION": "0",
        }
        self._shell = subprocess.Popen(
            [*offline.PREFIX, "bash"],
            cwd=self.cwd,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._in_background = False

    def follow(self, page):
        for language, block in code_blocks(page):
            if language == "text":
                self._expect(block)
            elif named := re.match(r"# (the end of )?([\w./-]+\.\w+)\n", block):
                self._save(self.cwd / named[2], block[named.end() :], language, extends=named[1])
            elif language == "sh":
                self._start = self._log.stat().st_size if self._log.exists() else 0
                for line in command_lines(block):
                    if NOT_TESTED not in line:
                        self._type(line)
            else:
                assert language in ONLY_PARSED, f"This block names no file:\n{block}"
        assert self._log.exists(), "The page ran no command."

    def close(self):
        with self._shell, contextlib.suppress(ProcessLookupError):
            os.killpg(self._shell.pid, signal.SIGKILL)

    def _save(self, file, text, language, extends):
        file.parent.mkdir(parents=True, exist_ok=True)
        if language == "diff":
            text = edited(file.read_text(), text)
        file.write_text(file.read_text() + text if extends else text)

    def _type(self, line):
        line = re.sub(ID, lambda quoted: self._ids[quoted[0]], line)
        self._in_background = line.endswith("&")
        print(
            f'{{ {line}\n}} </dev/null >>"{self._log}" 2>&1; echo "$? $PWD"',
            file=self._shell.stdin,
            flush=True,
        )
        code, cwd = self._shell.stdout.readline().rstrip("\n").split(" ", 1)
        self.cwd = Path(cwd)
        promised = re.search(r"# exits (\d)", line)
        assert code == (promised[1] if promised else "0"), f"{line}\nexited {code}:\n{self._printed()}"

    def _expect(self, block):
        for quote in block.splitlines():
            if self._in_background:
                wait_for(lambda quote=quote: find_quote(quote, self._printed()) is not None)
            ids = find_quote(quote, self._printed()) if quote.strip(". ") else {}
            assert ids is not None, f"{quote}\nis not in:\n{self._printed()}"
            self._ids |= ids

    def _printed(self):
        return self._log.read_bytes()[self._start :].decode(errors="replace")
