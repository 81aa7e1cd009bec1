"""What a command runs, as far as its text shows."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import dropwhile, groupby, pairwise
from typing import Literal, NamedTuple

from hardknock_chaos.campaign.commands.tool_settings import LINTERS
from hardknock_chaos.common.settings import Command, text_of

TEST_RUNNER = re.compile(
    r"py\.?test|unittest|nose2|tox|nox|bats|jest|mocha|vitest|ava|tap|playwright|rspec|phpunit|ctest|prove"
    r"|gotestsum|doctest"
)
_HAS_A_TEST_COMMAND = re.compile(r"go|cargo|deno|bun|dotnet|mvnw?|gradlew?|mix|swift|rake|rails|hatch|just")
_SHELL = re.compile(r"(ba|da|k|z)?sh")
_INTERPRETER = re.compile(
    r"\$[{(]?\w*PY(THON)?[})]?|(python|pypy)[\d.]*|(ba|da|k|z)?sh|source|\.|node|deno|bun|tsx|ts-node|ruby|perl"
    r"|php|lua|Rscript|java|coverage|go"
)
_BEFORE_THE_PROGRAM = re.compile(
    r"\w+=.*|-.*|[\d.]+[smh]?|[!{]|if|then|elif|else|while|until|do|exec|time|env|timeout|nice|nohup"
    r"|uv|uvx|poetry|pipenv|pdm|npx|bundle|run|cross-env|c8|nyc",
    re.DOTALL,
)
_ONLY_REPORTS = re.compile(r"echo|printf|exit|true|false|:|fi|done|\}|rm|cat|tee|tail")
_RUNS_NO_WORK = re.compile(
    rf"{_ONLY_REPORTS.pattern}|[ef]?grep|rg|test|\[\[?|\]\]?|ls|wc|head|sed|awk|jq|yq|cut|tr|sort|uniq|stat|file"
    r"|find|git|curl|wget|sqlite3|sleep|\w+sum|mkdir|mktemp|touch|cp|mv|chmod|readlink|dirname|basename|pwd"
    r"|for|case|esac|set|export|read|break|continue|return|command|\$|\d+"
)
_PROCESS_SUBSTITUTION = re.compile(r"<\(([^()]*)\)")
_TAKES_A_VALUE = {"-W", "-X", "-o", "-k", "-p", "--require", "--import"}
_IN_THE_WORKSPACE = re.compile(r"\$\{?HK_WORKSPACE\}?(/|$)")
_IN_THE_CAMPAIGN = re.compile(r"\$\{?HK_CAMPAIGN_DIR\}?/")
CAMPAIGN_FOLDER = "$HK_CAMPAIGN_DIR/"
_PUNCTUATION = "();|&\n<>"


class Invocation(NamedTuple):
    """A program, or a target of make or npm, that a command runs."""

    kind: Literal["script", "tests", "make", "npm", "linter", "comparison", "other"]
    path: str
    """The script, or else the folder that it runs in: from the workspace's root, or CAMPAIGN_FOLDER.
    Of a linter, its name."""
    cwd: str
    operands: tuple[str, ...] = ()
    """The paths of tests, of a linter's settings or of what is compared, or the names of targets."""
    decides: bool = True
    """No later command judges what it printed or made."""


def runs_of(command: Command, cwd: str = ".") -> list[Invocation]:
    """The programs that a command runs. A file that is only read, as by grep, is not among them."""
    return list(_in_shell_text(command, cwd) if isinstance(command, str) else _run_by(command, cwd))


def file_names_in(text: Command) -> set[str]:
    """Each word that could be the name of a file, without its folder."""
    return set(re.findall(r"[\w.+@-]+", text_of(text)))


def _in_shell_text(text: str, cwd: str) -> Iterator[Invocation]:
    for inner in _PROCESS_SUBSTITUTION.findall(text):
        yield from (run._replace(decides=False) for run in _in_shell_text(inner, cwd))
    commands = list(_simple_commands(_PROCESS_SUBSTITUTION.sub("-", text)))
    judging = [at for at, words in enumerate(commands) if not _ONLY_REPORTS.fullmatch(_program(words)[0])]
    for at, words in enumerate(commands):
        if words[0] == "cd":
            # A script that goes to its own folder, or to the root, names it in a way that is not followed.
            folder = _path(words[-1], cwd)
            cwd = cwd if "$" in folder else folder
            continue
        for run in _run_by(words, cwd):
            yield run._replace(decides=run.decides and at >= max(judging, default=0))
        for inner in re.findall(r"\$\((.+)\)", " ".join(words)):
            yield from (run._replace(decides=False) for run in _in_shell_text(inner, cwd))


def _simple_commands(text: str) -> Iterator[list[str]]:
    text = re.sub(r"(?m)^\s*#.*", "", text).replace("\\\n", " ")
    lexer = shlex.shlex(text, posix=True, punctuation_chars=_PUNCTUATION)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # An odd quote, as in a here-document.
        tokens = re.findall(r"[^\s;&|]+|[\n;&|]", text)
    kept = [word for before, word in pairwise(["", *tokens]) if not (_redirects(before) or _redirects(word))]
    for is_separator, words in groupby(kept, lambda word: bool(word) and not word.strip(_PUNCTUATION)):
        if not is_separator and (command := list(words)) != ["2"]:
            yield command


def _redirects(token: str) -> bool:
    return re.fullmatch(r"[<>&]*[<>][<>&]*", token) is not None


def _program(words: Sequence[str]) -> list[str]:
    return list(dropwhile(_BEFORE_THE_PROGRAM.fullmatch, words)) or [":"]


def _run_by(words: Sequence[str], cwd: str) -> Iterator[Invocation]:
    program, *arguments = _program(words)
    if "/" in program:
        yield Invocation("script", _path(program, cwd), cwd)
    name = posixpath.basename(program)
    operands = [
        word
        for before, word in pairwise(["", *arguments])
        if not word.startswith("-") and before not in _TAKES_A_VALUE and word != "run"
    ]
    is_django = any(word.endswith("manage.py") for word in (name, *operands[:1]))
    has_test_command = is_django or _HAS_A_TEST_COMMAND.fullmatch(name)
    if TEST_RUNNER.fullmatch(name) or (name in ("node", "tsx") and "--test" in arguments):
        # With doctests, the files that it names are the code itself.
        named = [] if any("doctest" in word for word in (name, *arguments)) else operands
        yield Invocation("tests", cwd, cwd, tuple(_path(word.partition("::")[0], cwd) for word in named))
    elif has_test_command and {"test", "verify", "check", "nextest"} & set(operands):
        yield Invocation("tests", cwd, cwd)
    elif linter := _linter(name, operands):
        options = [part for word in arguments for part in word.split("=", 1)]
        files = [word for option, word in pairwise(options) if re.match(r"--(config|rcfile|project)", option)]
        yield Invocation("linter", linter, cwd, tuple(_path(word, cwd) for word in files))
    elif name in ("diff", "cmp"):
        sides = [word for word in arguments if word == "-" or word in operands][-2:]
        paths = tuple(word if word == "-" else _path(word, cwd) for word in sides)
        yield Invocation("comparison", cwd, cwd, paths)
    elif name in ("make", "gmake", "npm", "yarn", "pnpm"):
        yield from _target_of("make" if name.endswith("make") else "npm", arguments, operands, cwd)
    elif _INTERPRETER.fullmatch(name) and operands and (name != "go" or "run" in arguments):
        yield from _interpreted(name, arguments, operands[0], cwd)
    elif "/" not in program and ("-exec" in arguments or not _RUNS_NO_WORK.fullmatch(name)):
        yield _other(arguments, cwd)


def _interpreted(name: str, arguments: Sequence[str], script: str, cwd: str) -> Iterator[Invocation]:
    at = arguments.index(script)
    option = arguments[at - 1] if at else ""
    if _SHELL.fullmatch(name) and re.fullmatch(r"-[a-z]*c", option):
        yield from _in_shell_text(script, cwd)
    elif option == "-m" and (TEST_RUNNER.fullmatch(script) or script in ("coverage", *LINTERS)):
        yield from _run_by(arguments[at:], cwd)
    elif option == "-m":
        module = script.replace(".", "/")
        yield from (Invocation("script", _path(module + end, cwd), cwd) for end in (".py", "/__main__.py"))
    elif option not in ("-c", "-e") or _SHELL.fullmatch(name):
        yield Invocation("script", _path(script, cwd), cwd)
    else:
        yield _other(arguments, cwd)


def _linter(name: str, operands: Sequence[str]) -> str | None:
    if name == "cargo" and operands:
        return {"clippy": "clippy", "fmt": "rustfmt"}.get(operands[0])
    return name if name in LINTERS else None


def _other(arguments: Sequence[str], cwd: str) -> Invocation:
    """An unknown program. It counts as a test runner if it names one, as `xargs pytest` does."""
    names_a_runner = any(map(TEST_RUNNER.fullmatch, re.findall(r"\w+", " ".join(arguments))))
    return Invocation("tests" if names_a_runner else "other", cwd, cwd)


def _target_of(
    kind: Literal["make", "npm"], arguments: Sequence[str], operands: Sequence[str], cwd: str
) -> Iterator[Invocation]:
    values = {option: value for option, value in pairwise(arguments) if option in ("-C", "--prefix", "-f")}
    folder = _path(values.get("-C") or values.get("--prefix") or ".", cwd)
    not_targets = (*values.values(), "run-script")
    targets = [word for word in operands if not (word in not_targets or "=" in word or word.isdigit())]
    if kind == "npm" and targets[:1] == ["exec"]:
        yield from _run_by(arguments[arguments.index("exec") + 1 :], folder)
    elif kind == "npm":
        yield Invocation(kind, folder, folder, tuple("test" if each == "t" else each for each in targets[:1]))
    else:
        makefile = _path(values["-f"], folder) if "-f" in values else folder
        yield Invocation(kind, makefile, folder, tuple(targets))


def _path(word: str, cwd: str) -> str:
    if root := _IN_THE_CAMPAIGN.match(word):
        return CAMPAIGN_FOLDER + word[root.end() :]
    if root := _IN_THE_WORKSPACE.match(word):
        cwd, word = ".", word[root.end() :]
    return posixpath.normpath(posixpath.join(cwd, word))
