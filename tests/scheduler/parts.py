"""Small campaigns whose agents are shell commands."""

import os
import shlex
import time

ASK = """curl -fsS -H 'content-type: application/json' -d '{"model":"m","messages":[]}' \
"$HK_LLM_URL/chat/completions" """
MODEL = {"llm": {"protocol": "openai", "script": [{"say": "done"}]}}
SLIGHT = {"kind": "latency", "service": "llm", "delay": "1ms"}
REFUSAL = {"kind": "rate_limit", "service": "llm"}


def campaign(command=ASK, *, agent=None, checks=("true",), profiles=None, **keys):
    """`profiles` gives each name its one fault."""
    return {
        "agent": {"command": command, **(agent or {})},
        "services": MODEL,
        "task": {"checks": list(checks), "degraded_after": "5m"},
        "profiles": {name: {"faults": [fault]} for name, fault in (profiles or {}).items()},
        "controls": 1,
        "repeats": 1,
        **keys,
    }


def verdicts(result):
    return [trial["verdict"] for trial in result["trials"]]


def caveats(result):
    return " ".join(caveat["text"] for caveat in result["caveats"] if caveat["unsound"])


def wait_until(condition, patience=120):
    deadline = time.monotonic() + patience
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


class Rollcall:
    """A named pipe that processes hold open. It reads as ended only when every one of them is dead."""

    def __init__(self, path):
        os.mkfifo(path)
        self._path = shlex.quote(str(path))
        self._reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self._heard = b""

    def join(self, name):
        """Shell text after which the shell, and all that it starts, holds the pipe."""
        return f"exec 9>{self._path}; echo {name} >&9; "

    def names(self):
        self.all_dead()
        return sorted(self._heard.decode().split())

    def all_dead(self):
        try:
            while data := os.read(self._reader, 4096):
                self._heard += data
        except BlockingIOError:
            return False
        return True

    def close(self):
        os.close(self._reader)
