"""Reading an uncaught exception or a panic from the end of a process's output."""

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
    r"|JSONDecode|Unicode\w*|Reference|Range|StackOverflow|OutOfMemory|NoClassDefFound|NoSuch\w+"
    r"|ExceptionInInitializer|NoMethod|Load|Frozen|SystemStack|ArgumentCount|DivisionByZero)Error"
    r"|Stop(?:Async)?Iteration"
    r"|(?:NullPointer|ClassCast|\w*IndexOutOfBounds|Arithmetic|NumberFormat|NoSuchElement"
    r"|ConcurrentModification|UnsupportedOperation|NullReference|InvalidCast|\w*OutOfRange|KeyNotFound"
    r"|DivideByZero|NotImplemented|ArgumentNull|Format|FileNotFound|Json)Exception"
    r")\b(?!: (?:fetch failed|terminated))"  # Node's fetch reports a broken connection as a TypeError.
    r"|ArgumentError: (?:wrong number|missing keyword|unknown keyword)|JSON::ParserError|Errno::ENOENT"
    r"|Error(?: \[\w+\])?: (?:Cannot find (?:module|package)|ENOENT)"
)
# Perl and Lua report `die` and `error` as they report a bug, so only their own words tell the two apart.
_PERL_BUG = (
    r"Undefined subroutine|Can't (?:call method|locate|use|modify|find string)|Not an? \w+ reference"
    r"|Illegal (?:division|modulus)|Modification of|syntax error|Global symbol|Bareword|Missing right"
    r"|Too (?:many|few) arguments|malformed JSON"
)
_LUA_BUG = r"attempt to |bad argument |module '.*' not found|stack overflow|.* near (?:'.*'|<eof>)$"
# zsh puts no space before the line's number, and nor does a compiler that reports on some other file.
_SHELL = r"^(?!\S+:\d+: [Ss]yntax)\S+?: ?(?:-c: )?(?:line )?\d+: "


class _Runtime(NamedTuple):
    exit_codes: tuple[int, ...]
    """The codes with which a crash ends the process."""
    report: str
    """The pattern of its crash report."""
    error: str = r"\1"
    """The error's name and message, from the report's groups."""
    bug: str = ""
    """What to call it, if such a report always shows a bug."""
    uses_stdout: bool = False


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
    _Runtime(
        (1,), r"^(Error: Could not find or load main class .*|error: compilation failed)", bug="a Java error"
    ),
    _Runtime((1, 134, -6), r"^Unhandled [Ee]xception[.:]\s(.*)(?:\n +(?:at|---).*)*+"),  # .NET
    _Runtime((1,), r"^\S+:\d+:in [`'].*?': (.*) \(([A-Z][\w:]+)\)$(?:\n\tfrom .*)*+", r"\2: \1"),
    _Runtime((1,), r"^(?:\S+: )?\S+:\d+: (syntax error(?:, unexpected .*|s? found))", bug="a Ruby error"),
    _Runtime(
        (2, 255),  # It exits with errno, if that is set.
        rf"^((?:{_PERL_BUG}).* at .+ line \d+.*)"
        r"(?:(?:\n.*){0,20}\n(?:Execution of|BEGIN failed|Compilation failed).*)?(?:\n[ \t].*)*+\n?\Z",
        bug="a Perl error",
    ),
    _Runtime(
        (1,),
        rf"^\S*lua[\w.]*: .*?:\d+: ((?:{_LUA_BUG}).*)(?:\n(?:\t.*|stack traceback:))*+",
        bug="a Lua error",
    ),
    _Runtime(
        (255,),
        r"^(?:PHP )?(?:Parse|Fatal) error: +(?!Uncaught (?!Error:))(\S.*)"
        r"(?:\n(?:Stack trace:|#\d|  thrown in).*)*+",
        bug="a PHP error",
        uses_stdout=True,
    ),
    _Runtime(
        (255,), r"^(?:PHP )?Fatal error: +Uncaught (.*)(?:\n.*){0,200}?\n  thrown in .*", uses_stdout=True
    ),
    _Runtime(
        (1, 2),
        rf"{_SHELL}(.*(?:parameter not set|unbound variable|[Bb]ad substitution|division by zero)"
        r"|(?:[Ss]yntax error|parse error near|arithmetic expression|bad math|.*\(error token is).*)"
        r"(?:\n.*line \d+: `.*)?\n?\Z",
        bug="a shell error",
    ),
    # A shell goes on after these two, so no exit code shows them.
    _Runtime((), rf"{_SHELL}(\S+: (?:command )?not found|command not found: \S+)$", bug="a shell error"),
    _Runtime(
        (),
        r"^(?:\S+: line \d+: +\d+ |(?!Aborted$))(Segmentation fault|Bus error|Illegal instruction|Aborted)"
        r"(?: \(core dumped\).*|  .*)?$(?:\n.*){0,2}",
        bug="a program's crash",
    ),
    _Runtime(
        (1, 2),  # `go run` makes it 1
        r"^(?:panic|fatal error): (.*)\n(?:.*\n){0,20}?goroutine \d+ .*(?:\n.*)*+",
        bug="a panic",
    ),
    _Runtime(
        (101, 134, -6),
        r"^thread '.*'(?: \(\d+\))? panicked at (?:.*:\n)?(.*)(?:\n .*|\nstack backtrace:|\nnote: .*)*+",
        bug="a panic",
    ),
)


class Crash(NamedTuple):
    """The uncaught exception or the panic that ended a process."""

    error: str
    """Its name and message, such as "KeyError: 'id'"."""
    text: str
    is_programming_error: bool
    """It shows a bug in the program, as opposed to an error that was raised on purpose."""


def crash_in(stderr: str, exit_code: int, *, stdout: str = "", since_fault: str = "") -> Crash | None:
    """The crash that ended a process, if any.

    `stdout` may quote a tool's crash, so there the report must come last. A wrapper may change the exit
    code, so a bug counts under any code if it ends `since_fault`, the stderr that followed a fault."""
    for runtime in (each for each in _RUNTIMES if exit_code in each.exit_codes):
        if crash := _reported(runtime, stderr, _MAX_LINES_AFTER):
            return crash
        if (runtime.uses_stdout or not stderr) and (crash := _reported(runtime, stdout, 1)):
            return crash
    last = (_reported(runtime, since_fault.rstrip(), 0) for runtime in _RUNTIMES if since_fault)
    return next((crash for crash in last if crash and crash.is_programming_error), None)


def _reported(runtime: _Runtime, output: str, max_lines_after: int) -> Crash | None:
    text = _plain(output)
    reports = list(re.finditer(runtime.report, text, re.M))
    if not reports or text.count("\n", reports[-1].end()) > max_lines_after:
        return None
    error = " ".join(reports[-1].expand(runtime.error).split())
    if runtime.bug:
        return Crash(error, f"{runtime.bug}: {error}", is_programming_error=True)
    return Crash(error, f"an uncaught {error}", _is_a_bug(error, text))


def _is_a_bug(error: str, output: str) -> bool:
    last = output.rpartition("\nTraceback (most")[2]
    if "ExceptionGroup" in error.partition(":")[0]:
        return any(map(_PROGRAMMING_ERROR.match, re.findall(r"(?m)^ {4,}\| (\S.*)", last)))
    if error.startswith("ValueError"):  # Libraries raise it on purpose, and `int("")` does not.
        frame = last.rpartition('\n  File "')[2]
        return re.match(r".*\n    (?!.*\braise\b)", frame) is not None
    return _PROGRAMMING_ERROR.match(error) is not None


def _plain(stderr: str) -> str:
    return re.sub(r"\x1b\[[\d;]*m", "", stderr)  # colours
