"""The documented line makes each real shell complete commands and options."""

import os
import re
import shutil
import subprocess

import pytest

from tests.support import ROOT
from tests.support.lab import COMMAND

# Each asks for what Tab would offer after `hardknock-chaos run --res`, with no terminal.
ASK = {
    "bash": """{setup}
        COMP_WORDS=(hardknock-chaos run --res) COMP_CWORD=2
        $(complete -p hardknock-chaos | sed 's/.*-F //') && echo "${{COMPREPLY[@]}}"
    """,
    "zsh": """autoload compinit && compinit -u -D
        {setup}
        _describe() {{ print -l -- ${{(P)3}} }}
        words=(hardknock-chaos run --res) CURRENT=3
        $_comps[hardknock-chaos]
    """,
    "fish": """{setup}
        complete --do-complete 'hardknock-chaos run --res'
    """,
}


@pytest.mark.parametrize("shell", ASK)
def test_a_shell_completes_an_option(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    setup = re.search(
        rf"^(.*completion {shell}.*?) +#", (ROOT / "docs/reference/commands.md").read_text(), re.M
    )[1]
    environment = {"PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}", "HOME": str(tmp_path)}
    script = ASK[shell].format(setup=setup)
    done = subprocess.run([shell, "-c", script], env=environment, capture_output=True, text=True)
    assert re.findall(r"^--\w+", done.stdout, re.M) == ["--resume"], done.stderr


def test_half_a_command_is_completed_and_an_unknown_one_is_no_error(lab):
    def offered(words, position):
        request = {"_HARDKNOCK_CHAOS_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": position}
        done = lab.cli(env=request)
        assert (done.returncode, done.stderr) == (0, "")
        return re.findall(r"plain,(.*)", done.stdout)

    assert offered("hardknock-chaos reflex ver", "2") == ["verify"]
    assert offered("hardknock-chaos replay t-1 --clock s", "4") == ["skip"]
    assert offered("hardknock-chaos nonsense --he", "2") == ["--help"]
