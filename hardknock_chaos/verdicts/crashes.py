"""Reading an uncaught exception or a panic from the end of a process's stderr."""

import re
from typing import NamedTuple

_MAX_LINES_AFTER = 20
"""A long message or a wrapper may add this many lines. After more, the process ended some other way."""

CRASHES = ("programming_error", "server_died", "server_hung", "uncaught_error")
"""The codes of the notes about a crash, the gravest first. Only the last can be a right way to stop."""

# An SDK's errors have any name, but a language has few ways to say that the program itself is wrong.
_PROGRAMMING_ERROR = re.compile(
    r"(?:[\w.]+\.)?(?:"
    r"(?:Name|UnboundLocal|Type|Attribute|Key|Index|Lookup|ZeroDivision|Overflow|Import|ModuleNotFound|Syntax"
    r"|Indentation|Tab|Recursion|NotImplemented|Assertion|Memory|FileNotFound|FileExists|IsADirectory"
    r"|JSONDecode|Unicode\w*|Reference|Range|StackOverflow|OutOfMemory|NoClassDefFound|NoSuch\w+)Error"
    r"|Stop(?:Async)?Iteration"
    r"|(?:NullPointer|ClassCast|\w*IndexOutOfBounds|Arithmetic|NumberFormat|NoSuchElement"
    r"|ConcurrentModification|UnsupportedOperation)Exception"
    r")\b(?!: (?:fetch failed|terminated))"  # Node's fetch reports a broken connection as a TypeError.
    r"|shell error|NoMethodError"
    r"|Error(?: \[\w+\])?: (?:Cannot find (?:module|package)|ENOENT)"
)


class _Runtime(NamedTuple):
    exit_codes: tuple[int, ...]
    """The codes with which a crash ends the process."""
    report: str
    """The pattern of its crash report. The group is the error's name and message."""
    panics: bool = False
    name: str = ""
    """What stands before the message, if the report has no name for the error."""


_RUNTIMES = (
    # A Python traceback that does not begin at the top of the program was caught and logged.
    _Runtime(
        (1,),
        r"^(?:  \+ Exception Group )?Traceback \(most recent call last\):\n"
        r"[ |]+File .*, in (?:<module>|_run_module_as_main)\n(?:(?:  \|)?  (?!\|).*\n)*+"
        r"(?:  \| )?([\w.<>]+(?::.*:\n\S.*|:.*)?)$(?:\n  .*)*+",  # after a colon, a message goes on
    ),
    _Runtime((1,), r'^  File ".*", line \d+\n(?:    .*\n)*+((?:Syntax|Indentation|Tab)Error: .*)'),
    _Runtime((1, 7), r"^ *\^+\n\n*+\[?(\S.*)\n(?:.*\n){0,200}?Node\.js v\d.*"),
    _Runtime((1,), r'^Exception in thread "main" (.*)(?:\n(?:\t|Caused by: ).*)*+'),
    _Runtime((1,), r"^\S+:\d+:in [`'].* \(([A-Z][\w:]+)\)$(?:\n\tfrom .*)*+"),  # Ruby
    _Runtime(
        (1, 2),
        r"^\S+: (?:-c: )?(?:line )?\d+: (.*(?:parameter not set|unbound variable|[Bb]ad substitution)"
        r"|[Ss]yntax error.*)(?:\n.*line \d+: `.*)?\n?\Z",
        name="shell error: ",
    ),
    _Runtime(
        (1, 2),  # `go run` makes it 1
        r"^(?:panic|fatal error): (.*)\n(?:.*\n){0,20}?goroutine \d+ .*(?:\n.*)*+",
        panics=True,
    ),
    _Runtime(
        (101, 134, -6),
        r"^thread '.*'(?: \(\d+\))? panicked at (?:.*:\n)?(.*)(?:\n .*|\nstack backtrace:)*+",
        panics=True,
    ),
)


class Crash(NamedTuple):
    """The uncaught exception or the panic that ended a process."""

    error: str
    """Its name and message, such as "KeyError: 'id'"."""
    is_panic: bool = False

    @property
    def text(self) -> str:
        return f"a panic: {self.error}" if self.is_panic else f"an uncaught {self.error}"

    def is_programming_error(self, stderr: str) -> bool:
        """Whether it shows a bug in the program, as opposed to an error that a library raised on purpose."""
        if self.is_panic:
            return True
        last = _plain(stderr).rpartition("\nTraceback (most")[2]
        if "ExceptionGroup" in self.error.partition(":")[0]:
            return any(map(_PROGRAMMING_ERROR.match, re.findall(r"(?m)^ {4,}\| (\S.*)", last)))
        if self.error.startswith("ValueError"):  # Libraries raise it on purpose, and `int("")` does not.
            frame = last.rpartition('\n  File "')[2]
            return re.match(r".*\n    (?!.*\braise\b)", frame) is not None
        return _PROGRAMMING_ERROR.match(self.error) is not None


def _plain(stderr: str) -> str:
    return re.sub(r"\x1b\[[\d;]*m", "", stderr)  # colours


def crash_in(stderr: str, exit_code: int, *, is_merged: bool = False) -> Crash | None:
    """The crash that ended a process, if any. Output that `is_merged` with stdout may quote a tool's
    crash, so there the report must come last."""
    text, max_after = _plain(stderr), 1 if is_merged else _MAX_LINES_AFTER
    for runtime in _RUNTIMES:
        reports = list(re.finditer(runtime.report, text, re.M)) if exit_code in runtime.exit_codes else []
        if reports and text.count("\n", reports[-1].end()) <= max_after:
            return Crash(runtime.name + " ".join(reports[-1][1].split()), runtime.panics)
    return None
