"""Why a command cannot be scanned, and what to try next."""

import re
import shlex
from collections.abc import Callable, Collection

from hardknock_chaos.common.units import rough_duration
from hardknock_chaos.gateway.backends.replay import ASKED_BY_ANOTHER
from hardknock_chaos.history import Checked, History, Noted
from hardknock_chaos.scan.one_trial import QUIET_LIMIT
from hardknock_chaos.trial.spec import Outcome

Explanation = tuple[str, str]
"""A cause and a fix."""

_LAST_LINES = 6
_WANTS_A_TERMINAL = re.compile(
    r"EOFError|/dev/tty|not a (?:tty|terminal)|Inappropriate ioctl|Raw mode is not supported|^Aborted[.!]"
    r"|(?:needs|requires) (?:an? )?(?:interactive|terminal|tty)|setRawMode|unsettled top-level await",
    re.IGNORECASE | re.MULTILINE,
)
_LACKS_A_PACKAGE = re.compile(r"No module named|Cannot find (?:module|package)")
_LACKS_A_KEY = re.compile(r"api[_ -]?key|credential|unauthori[sz]ed|authenticat|\b401\b", re.IGNORECASE)
_LACKS_A_FILE = re.compile(r"No such file|ENOENT|not found|unable to open|does not exist", re.IGNORECASE)
GIVE_IT_INPUT = (
    "Give it its task as an argument, or pipe its answers in: "
    "hardknock-chaos scan -- sh -c 'echo \"your task\" | COMMAND'"
)


def why_not_recorded(
    outcome: Outcome, used: Collection[str], is_ignored: Callable[[str], object]
) -> Explanation | None:
    """What is wrong with the recorded run, in which the services `used` gave a reply.

    `is_ignored` says whether only the user's folder has a path."""
    trial, history = outcome.trial, outcome.artifacts.history
    said, has_called = _last_words(outcome), bool(history.exchanges())
    if trial.verdict == "error":
        return trial.reason, f"See its timeline: hardknock-chaos show {trial.id}"
    if trial.exit_code is None:
        if has_called:
            return f"the command did not end.{said}", "Scan a command that does one task and exits."
        return (
            f"the command called nothing in {rough_duration(QUIET_LIMIT)}, and did not end.{said}",
            f"It may be waiting for a terminal. {GIVE_IT_INPUT}\n"
            "  If it is a server, scan a script that starts it, sends it one task and stops it.",
        )
    if _WANTS_A_TERMINAL.search(said) and (trial.exit_code or not has_called):
        return f"the command waits for input from a terminal, and a trial has none.{said}", GIVE_IT_INPUT
    if trial.exit_code:
        cause = f"the command exited with {trial.exit_code} on its own, with no fault injected.{said}"
        return " ".join([cause, *unreached(history)]), _fix_for_exit(outcome, said, is_ignored)
    if not has_called:
        return (
            " ".join([f"the command ended without calling any service.{said}", *unreached(history)]),
            "Faults strike HTTP and MCP calls. Give it a task that needs its model, and turn off any cache "
            f"of replies.\n  If it reads its task from the terminal: {GIVE_IT_INPUT}",
        )
    if (unanswered := _unanswered(history)) or not used:
        return (
            f"{unanswered or 'no service gave a reply'}, so the run cannot be replayed. {trial.reason}",
            f"Scan again when the service works. To see what it answered: hardknock-chaos show {trial.id}",
        )
    rejections = (each for each in history.of(Checked) if each.exit_code and each.outcome != "accepted")
    if rejected := next(rejections, None):
        return (
            f"your --check rejects the recorded run, which had no fault.{_indented(rejected.output)}",
            "It runs in a copy of the project, after the agent. What the agent printed is in the file "
            "$HK_STDOUT. Correct it under `checks`.",
        )
    return None


def why_not_repeatable(replay: Outcome) -> Explanation:
    """What is wrong with a replay that had no fault."""
    if stray := next((each for each in replay.artifacts.history.of(Noted) if each.code == "strayed"), None):
        if stray.text.startswith(ASKED_BY_ANOTHER):
            return (
                "your --check calls a service, which after the recorded run sees nothing of any trial.",
                "Take it out of `checks`, or let it read only files and $HK_STDOUT. `like_control` already "
                "checks that each write is made exactly once.",
            )
        return (
            "the command does not repeat itself: given the same replies, it sent something else.\n"
            f"  {stray.text}",
            "Times and UUIDs may differ. Anything else that it sends must be the same each time: seed its "
            "random numbers, sort what it lists, or start it from the same state.\n"
            "  To test it as it is, take `replay`, `cassette` and `like_control` out of the campaign and add "
            "a check of your own. Every trial then calls the real services.",
        )
    return (
        f"the command does not work on a replay of its own recording. {replay.trial.reason}",
        "It may need something that cannot be recorded, such as a database. Start a copy of that within the "
        "command, or declare it as a `tcp` service in a campaign that is not replayed.",
    )


def unreached(history: History) -> list[str]:
    """What the agent was seen to reach for, and the gateway could not record."""
    return list(dict.fromkeys(each.text for each in history.of(Noted) if each.code == "unreached"))


def _unanswered(history: History) -> str | None:
    """A model call that only met real trouble. Any other such service may be one that the agent can spare."""
    for attempts in history.steps():
        if attempts[0].request.model and all(each.reply and each.reply.upstream_trouble for each in attempts):
            return f"{attempts[0].label} never got a sound reply"
    return None


def _fix_for_exit(outcome: Outcome, said: str, is_ignored: Callable[[str], object]) -> str:
    if outcome.trial.cause == "command_not_run":
        return "Check its spelling, and activate whatever puts it on your PATH."
    paths = re.findall(r"[\w./-]*\w[./][\w./-]*\w", said) if _LACKS_A_FILE.search(said) else []
    if lacking := next((tail for each in paths for tail in _tails(each) if is_ignored(tail)), None):
        return (
            f"It ran in a copy of the project, which leaves out what git ignores. To give it {lacking}, "
            f"add `--copy {shlex.quote(lacking)}` before the `--`."
        )
    if _LACKS_A_PACKAGE.search(said):
        return "Install its packages in the project's .venv or node_modules, or name a Python that has them."
    if _LACKS_A_KEY.search(said):
        return "It was given your variables and your .env. Check that its key is in one of them, and works."
    return (
        "Make it succeed in a terminal first. Here it ran in a copy of the project, without the files that "
        f"git ignores; `--copy PATH` adds one.\n  Its whole output: hardknock-chaos show {outcome.trial.id}"
    )


def _tails(path: str) -> list[str]:
    """An error may give a path from the worktree's root, which the user's folder does not share."""
    parts = path.split("/")
    return ["/".join(parts[at:]) for at in range(len(parts)) if parts[at].strip(".")]


def _last_words(outcome: Outcome) -> str:
    output = outcome.artifacts.stderr.strip() or outcome.artifacts.stdout
    return _indented(output.decode(errors="replace"))


def _indented(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip()][-_LAST_LINES:]
    return "".join(f"\n    | {line[:300]}" for line in lines)
