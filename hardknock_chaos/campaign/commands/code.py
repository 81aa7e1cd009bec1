"""The code that an agent runs: the programs that its commands start, and all that those load. No I/O.

A file that is only an argument, or is only opened, is data: for a coding agent, so is most of the workspace.
"""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Protocol

_LAUNCHER = re.compile(
    r"(?:ba|z|da|k)?sh|python[\d.]*|node|deno|bun|tsx|ts-node|npx|ruby|perl|php|java|Rscript|lua|source|\."
    r"|exec|env|command|time|timeout|nohup|nice|xargs|uvx?|poetry|pdm|pipenv|hatch|bundle|dotenv|run|streamlit"
    r"|uvicorn|gunicorn|hypercorn|flask|fastapi|if|then|else|elif|while|until|do|!|<|eval|\{|\w+=.*|-.*|[\d.]+[smh]?"
)
_INTERPRETER = re.compile(r"(?:\S*/)?(?:(?:ba)?sh|python[\d.]*|node|ruby)")
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|[^\s"';|&()`])+|[;|&()`\n]""")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_OWN_FOLDER = re.compile(
    r"""\$\(cd [^()]*\$\(dirname [^()]*\)[^()]*\)|\$\(dirname [^()]*(?:\([^()]*\))?"?\)"""
    r"""|\$\{(?:0|BASH_SOURCE(?:\[0\])?)%/\*\}"""
)
_IMPORT = re.compile(
    r"(?:^|[;:])[ \t]*(?:from +([\w.]+) +import *(\([^)]*|[^\n#;]*)|import +([^\n#;]*))", re.MULTILINE
)
_LITERAL = re.compile(r"""["'`]([^"'`\n]{1,200})["'`]""")
_LOADS = re.compile(
    r"\b(?:subprocess\.\w+|system|[Pp]open|exec\w*|spawn\w*|fork|run_path|run_module|spec_from_file_location"
    r"|StdioServerParameters)\((?=([^\n]*(?:\n[ \t]{2,}[^\n]*){0,3}))"
)
_BY_NAME = re.compile(r"""(?:import_module|__import__)\(\s*f?["']([\w.]+)(["']\s*[,)])?""")
_REQUIRED = re.compile(
    r"""\b(?:from|import|require(?:_relative|_once)?|include)\s*\(?\s*["']([^"'\n]+)["']"""
)
_PROMPT = re.compile(r"(?:^|/)(?:prompts/|system[\w-]*\.(?:txt|md)$)|\.(?:j2|jinja2?|prompt)$")
_SCRIPT_ENDINGS = (".js", ".mjs", ".cjs", ".ts", ".mts", ".jsx", ".tsx", ".rb", ".php", ".pl", ".lua")
_BUILT_BY = {"go": (".go", "go.mod"), "cargo": (".rs", "Cargo.toml")}
_SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH", "PATH")


class Files(Protocol):
    """The files that `CodeFinder` may look at. Paths are absolute."""

    def has(self, path: str) -> bool: ...

    def under(self, folder: str) -> Iterable[str]: ...

    def texts(self, paths: Sequence[str]) -> Mapping[str, str]:
        """The content of each of these files that is text."""


class CodeFinder:
    """Finds the files of code that commands run, given where they start and the variables that they have."""

    def __init__(self, files: Files, cwd: str, variables: Mapping[str, str]) -> None:
        self._files = files
        self._variables = dict(variables)
        self._folders = {cwd: None}
        """Where a relative path or a module may be."""
        for name in _SEARCH_PATHS:
            for folder in filter(None, self._expanded(variables.get(name, "")).split(":")):
                self._folders[_joined(cwd, folder)] = None

    @property
    def _cwd(self) -> str:
        return next(iter(self._folders))

    def run_by(self, commands: Iterable[str]) -> set[str]:
        found: set[str] = set()
        fresh = {path for command in commands for path in self._in_shell(command)}
        while fresh:
            found |= fresh
            texts = self._files.texts(sorted(fresh))
            fresh = {each for path, text in texts.items() for each in self._loaded_by(path, text)} - found
        return found

    def _loaded_by(self, path: str, text: str) -> Iterator[str]:
        folder, first_line = posixpath.dirname(path), text.partition("\n")[0]
        runner = first_line if first_line.startswith("#!") else ""
        if path.endswith(".py") or "python" in runner:
            yield from self._in_python(text, folder)
        elif path.endswith(_SCRIPT_ENDINGS) or re.search("node|deno|bun|ruby", runner):
            yield from self._in_script(text, folder)
        elif path.endswith(("sh", "akefile")) or "." not in posixpath.basename(path):
            yield from self._in_shell(_OWN_FOLDER.sub(lambda _: folder, text))

    def _expanded(self, text: str) -> str:
        return _VARIABLE.sub(lambda found: self._variables.get(found[1], found[0]), text)

    def _existing(self, name: str, *first: str) -> list[str]:
        paths = (_joined(folder, name) for folder in (*first, *self._folders))
        return [path for path in dict.fromkeys(paths) if self._files.has(path)][:1]

    def _in_shell(self, text: str) -> Iterator[str]:
        words: list[str] = []
        for word in [*_WORD.findall(re.sub(r"(?m)(?:^|\s)#.*|\\\n", " ", text)), ";"]:
            if word in ";|&()`\n":
                yield from self._in_command(words)
                words = []
            else:
                words.append(self._expanded(re.sub(r""""([^"]*)"|'([^']*)'""", r"\1\2", word)))
                for inner in re.findall(r"\$\(([^()]*)\)", word):
                    yield from self._in_shell(inner)
        if re.search(r"python[\d.]*\"? +(?:- *)?<<", text):
            yield from self._in_python(text, self._cwd)

    def _in_command(self, words: list[str]) -> Iterator[str]:
        """The program is the first word that does not merely launch another."""
        for index, word in enumerate(words):
            name, rest = posixpath.basename(word).lstrip("@"), words[index + 1 :]
            before = words[index - 1] if index else ""
            if assigned := re.fullmatch(r"(\w+)=(.*)", word):
                self._variables[assigned[1]] = assigned[2]
                if assigned[1] in _SEARCH_PATHS:
                    self._enter(assigned[2].split(":"))
            elif before in ("-c", "-e", "eval") and (file := re.fullmatch(r"\$\((?:cat |< ?)(\S+)\)", word)):
                yield from self._existing(file[1])
                return
            elif before in ("-c", "-e", "-lc", "-ec") and " " in word:
                yield from self._in_shell(word)
                yield from self._in_python(word, self._cwd)
                yield from self._in_script(word, self._cwd)
                return
            elif name == "cd":
                self._enter(rest[:1])
                return
            elif name != "export" and not (_LAUNCHER.fullmatch(name) or _LAUNCHER.fullmatch(word)):
                if before == "-m":
                    found = [*self._module(word), *self._module(f"{word}.__main__")]
                else:
                    found = list(self._program(word.lstrip("@<"), rest, is_launched=index > 0))
                yield from found
                inner = [at for at, each in enumerate(rest) if _INTERPRETER.fullmatch(each)]
                if inner and not found:
                    yield from self._in_command(rest[inner[0] :])  # as in `some-wrapper -- python agent.py`
                if found or not before.startswith("-") or before == "-m":  # else it was an option's value
                    return
            elif word.startswith("./") or word.endswith("/run"):  # a script that has a launcher's name
                yield from self._existing(word)

    def _enter(self, folders: Iterable[str]) -> None:
        for folder in filter(None, folders):
            self._folders = {_joined(self._cwd, folder): None} | self._folders

    def _program(self, word: str, arguments: list[str], *, is_launched: bool) -> Iterator[str]:
        if word in _BUILT_BY and "run" in arguments:
            yield from (each for each in self._files.under(self._cwd) if each.endswith(_BUILT_BY[word]))
        elif word in ("npm", "pnpm", "yarn"):
            yield from self._npm_script(arguments)
        elif word == "make":
            yield from self._existing("Makefile")
        elif (found := self._existing(word)) or (found := list(self._console_script(word))):
            yield from found
        elif is_launched:
            yield from (*self._module(word.partition(":")[0]), *self._script(word))

    def _text_of(self, name: str) -> str:
        return "".join(self._files.texts(self._existing(name)).values())

    def _npm_script(self, arguments: list[str]) -> Iterator[str]:
        with suppress(ValueError, KeyError, TypeError, StopIteration):
            name = next(each for each in arguments if each != "run" and not each.startswith("-"))
            command = json.loads(self._text_of("package.json"))["scripts"][name]
            if not re.search(r"\b(?:npm|pnpm|yarn)\b", command):
                yield from self._in_shell(command)

    def _console_script(self, name: str) -> Iterator[str]:
        if self._existing("pyproject.toml"):
            with suppress(ValueError, KeyError, TypeError, AttributeError):
                entry = tomllib.loads(self._text_of("pyproject.toml"))["project"]["scripts"][name]
                yield from self._module(entry.partition(":")[0])

    def _module(self, dotted: str, *first: str) -> Iterator[str]:
        """The file of a Python module, and those of the packages that hold it."""
        parts = dotted.split(".")
        for length in range(1, len(parts) + 1) if all(map(str.isidentifier, parts)) else ():
            stem = "/".join(parts[:length])
            for name in (f"{stem}.py", f"{stem}/__init__.py"):
                yield from self._existing(name, *first) or self._existing(f"src/{name}")

    def _in_python(self, text: str, folder: str) -> Iterator[str]:
        if not self._files.has(f"{folder}/__init__.py"):
            self._folders.setdefault(folder)
        for line in re.findall(r"sys\.path\.\w+\(.*", text):
            up = folder + "/.." * max(0, line.count(".parent") + line.count("dirname(") - 1)
            named = "/".join(_LITERAL.findall(line))
            self._folders |= dict.fromkeys([_joined(up, named), _joined(self._cwd, named)])
        for source, members, plain in _IMPORT.findall(text):
            listed = re.sub(r"#.*|[(\\]", "", members or plain).split(",")
            names = [each.split()[0] for each in listed if each.strip()]
            dotted = [source, *(f"{source.rstrip('.')}.{name}" for name in names)] if source else names
            base = _joined(folder, "../" * (len(source) - len(source.lstrip(".")) - 1))
            for name in dotted:
                yield from self._module(name.lstrip("."), base)
        for name, is_whole in _BY_NAME.findall(text):
            yield from self._module(name.strip("."), folder)
            for root in () if is_whole else (folder, *self._folders):  # the rest is chosen as it runs
                inside = self._files.under(_joined(root, name.strip(".").replace(".", "/")))
                yield from (each for each in inside if each.endswith(".py"))
        yield from self._named_in(text, folder)

    def _in_script(self, text: str, folder: str) -> Iterator[str]:
        for name in _REQUIRED.findall(text):
            yield from self._script(name, folder)
        yield from self._named_in(text, folder)

    def _script(self, name: str, *first: str) -> Iterator[str]:
        stem = name.removesuffix(".js")  # TypeScript imports a .ts file by that name
        completed = (start + ending for start in (stem, f"{name}/index") for ending in _SCRIPT_ENDINGS)
        for each in (name, *completed):
            if found := self._existing(each, *first):
                yield from found
                return

    def _named_in(self, text: str, folder: str) -> Iterator[str]:
        """The programs that source code starts, and its prompts."""
        for call in _LOADS.findall(text):
            for word in " ".join(_LITERAL.findall(call)).split():
                if word.endswith((".py", ".sh", *_SCRIPT_ENDINGS)):
                    yield from self._existing(word, folder)
                    break
        for literal in _LITERAL.findall(re.sub(r"""["'] */ *["']""", "/", text)):
            if _PROMPT.search(literal):
                yield from self._existing(literal, folder)


def _joined(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))
