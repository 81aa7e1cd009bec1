"""Which files a command runs, as far as its text shows."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import dropwhile, groupby, pairwise

from hardknock_chaos.settings import Command

_SHELL = re.compile(r"(ba|da|k|z)?sh")
_INTERPRETER = re.compile(
    r"\$\{?HK_PYTHON\}?|(python|pypy)[\d.]*|(ba|da|k|z)?sh|source|\.|node|deno|bun|tsx|ts-node|ruby|perl|php|lua"
    r"|Rscript|java"
)
_TEST_RUNNER = re.compile(r"pytest|unittest|bats|jest|mocha|vitest|rspec")
_BEFORE_THE_PROGRAM = re.compile(
    r"\w+=.*|-.*|[\d.]+[smh]?|[!{]|if|then|elif|else|while|until|do|exec|time|env|timeout|nice|nohup"
    r"|uv|poetry|pipenv|npx|bundle|run",
    re.DOTALL,
)
_TAKES_A_VALUE = {"-W", "-X", "-o", "-k", "-p", "--require", "--import"}
_IN_THE_WORKSPACE = re.compile(r"\$\{?HK_WORKSPACE\}?(/|$)")
_PUNCTUATION = "();|&\n<>"


def scripts_run_by(command: Command, cwd: str = ".") -> list[str]:
    """From the workspace's root: its programs, their scripts, and the files and folders of its tests.

    A file that is only read, as by grep, is not among them."""
    found = _in_shell_text(command, cwd) if isinstance(command, str) else _run_by(command, cwd)
    return [path for path in dict.fromkeys(found) if not re.match(r"/|\.$|\.\.(/|$)|.*\$", path)]


def _in_shell_text(text: str, cwd: str) -> Iterator[str]:
    for words in _simple_commands(text):
        if words[0] == "cd":
            cwd = _path(words[-1], cwd)
        else:
            yield from _run_by(words, cwd)


def _simple_commands(text: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(text.replace("\\\n", " "), posix=True, punctuation_chars=_PUNCTUATION)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # An odd quote, as in a here-document.
        tokens = text.split()
    kept = [word for before, word in pairwise(["", *tokens]) if not (_redirects(before) or _redirects(word))]
    for is_separator, words in groupby(kept, lambda word: bool(word) and not word.strip(_PUNCTUATION)):
        if not is_separator:
            yield list(words)


def _redirects(token: str) -> bool:
    return re.fullmatch(r"[<>&]*[<>][<>&]*", token) is not None


def _run_by(words: Sequence[str], cwd: str) -> Iterator[str]:
    program, *arguments = list(dropwhile(_BEFORE_THE_PROGRAM.fullmatch, words)) or [""]
    if "/" in program:
        yield _path(program, cwd)
    name = posixpath.basename(program)
    operands = [
        word
        for before, word in pairwise(["", *arguments])
        if not word.startswith("-") and before not in _TAKES_A_VALUE and word != "run"
    ]
    if _TEST_RUNNER.fullmatch(name):
        yield from (_path(word.partition("::")[0], cwd) for word in operands)
    elif _INTERPRETER.fullmatch(name) and operands:
        at = arguments.index(script := operands[0])
        option = arguments[at - 1] if at else ""
        if _SHELL.fullmatch(name):
            is_text = re.fullmatch(r"-[a-z]*c", option)
            yield from _in_shell_text(script, cwd) if is_text else [_path(script, cwd)]
        elif option == "-m":
            module = script.replace(".", "/")
            yield from (_path(file, cwd) for file in (f"{module}.py", f"{module}/__main__.py"))
            yield from _run_by(arguments[at:], cwd) if _TEST_RUNNER.fullmatch(script) else ()
        elif option not in ("-c", "-e"):
            yield _path(script, cwd)


def _path(word: str, cwd: str) -> str:
    if root := _IN_THE_WORKSPACE.match(word):
        cwd, word = ".", word[root.end() :]
    return posixpath.normpath(posixpath.join(cwd, word))
