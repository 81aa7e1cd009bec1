"""What the two suites' scripts share.

Each is started as `SCRIPT MODE ARGS...`. `list` writes the tasks to HK_SUITE_LISTING. `run` is the agent: it
runs HK_SUITE_TASK, and prints how the suite graded it. `check` turns that line into a verdict."""

from __future__ import annotations

import hashlib
import importlib.util
import inspect
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

_MARK = "hardknock-chaos: the suite's result: "
_EXIT_CODES = {"accepted": 0, "rejected": 1, "not judged": 126}


def task() -> Any:
    return json.loads(os.environ["HK_SUITE_TASK"])


def start(module: str, package: str) -> None:
    """Import from the working folder, as `python -m` does, and stop if the suite's tool is missing."""
    sys.path[0] = str(Path.cwd())
    if importlib.util.find_spec(module) is None:
        refuse(
            f"{sys.executable} does not have {package}",
            f"Run `pip install {package}` there, or name the right interpreter with `python`.",
        )


def refuse(cause: str, fix: str) -> NoReturn:
    if "HK_SUITE_LISTING" in os.environ:
        end_listing({"cause": cause, "fix": fix})
    print(f"{cause}. {fix}", file=sys.stderr)
    sys.exit(_EXIT_CODES["not judged"])


def end_listing(content: dict[str, Any]) -> NoReturn:
    """Ends at once, before any plugin writes its report into the user's checkout."""
    text = json.dumps(content, default=lambda _: None)
    Path(os.environ["HK_SUITE_LISTING"]).write_text(text, encoding="utf-8")
    os._exit(0)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def digest_of_code(*graders: Any) -> str:
    """Tells whether a trial was graded by the functions that were listed."""
    return digest("".join(map(_source, graders)))


def _source(function: Any) -> str:
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):
        return ""


def report(outcome: str, said: str = "", **more: Any) -> None:
    """Checks see nothing of the agent's but its output and its patch."""
    print(f"\n{_MARK}{json.dumps({'outcome': outcome, 'said': said, **more})}", flush=True)


def check(finish: Callable[[Any], tuple[str, str]] | None = None) -> NoReturn:
    """Exit as the agent's last report says. `finish` grades one that was left `unfinished`."""
    _, mark, rest = Path(os.environ["HK_STDOUT"]).read_bytes().rpartition(f"\n{_MARK}".encode())
    outcome, said = "rejected", "The suite gave no result for this task."
    if mark:
        try:
            result = json.loads(rest.partition(b"\n")[0])
            outcome, said = result["outcome"], result["said"]
            if finish and outcome == "unfinished":
                outcome, said = finish(result)
        except BaseException as error:  # Python's own exit code would read as a rejection.
            outcome, said = "not judged", f"The task could not be graded: {error!r}"
    print(" ".join(said.split()), file=sys.stderr)
    sys.exit(_EXIT_CODES[outcome])
