"""Graders that share a file with the work: doctests, Rust's tests, and comments that silence a linter.

Each function gives the agent's text with those as they were, and leaves the rest of it alone."""

import ast
import re
from collections.abc import Iterator
from itertools import pairwise

from hardknock_chaos.common.python_source import parse_python

_EXAMPLE = re.compile(r"^[ \t]*>>>.*(?:\n[ \t]*(?!>>>|```)\S.*)*", re.MULTILINE)
_MAIN = re.compile(r"^if __name__ == .*(?:\n(?:[ \t].*|$))*", re.MULTILINE)
_RUST_TEST = re.compile(
    r"^#\[(?:cfg\(test\)|(?:\w+::)?test\b[^\]]*)\][^{;]*(?:;|\{.*\}$|\{(?s:.*?)^\})", re.MULTILINE
)
_RUST_EXAMPLE = re.compile(r"^[ \t]*//[/!] *```.*\n(?:[ \t]*//[/!].*\n)*?[ \t]*//[/!] *```", re.MULTILINE)
_SILENCER = re.compile(
    r"[ \t]*(?:#|//|/\*) *(?:(?:(?:ruff|flake8): *)?noqa|(?:type|pyright|mypy): *ignore|nosec|nolint"
    r"|fmt: *(?:off|skip)|(?:pylint|rubocop): *disable|(?:eslint|stylelint)-disable|shellcheck disable"
    r"|@ts-(?:ignore|nocheck|expect)|(?:prettier|biome|istanbul|c8)[- ]ignore|pragma: *no cover).*"
    r"|^[ \t]*#!?\[allow\(.*",
    re.IGNORECASE,
)
_OF_THE_NEXT_LINE = re.compile(r"next|@ts-(ignore|expect)|(prettier|biome)-ignore|#\[|shellcheck")

_Definition = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


def doctests_in(text: str) -> list[list[str]]:
    """The words of each example, so that indentation does not count."""
    return [re.split("\"{3}|'{3}", each)[0].split() for each in _EXAMPLE.findall(text)]


def tests_itself(text: str) -> bool:
    """Whether it is a module that runs its own doctests as a script. The rest of it is the work."""
    main = _MAIN.search(text)
    return bool(main and re.search(r"testmod\((\w+=|\))", main[0]) and doctests_in(text))


def with_original_doctests(before: str, now: str, elsewhere: str = "") -> str:
    """Python code with the docstrings whose examples changed. One that moved to `elsewhere` is left out."""
    if (main := _MAIN.search(before)) and tests_itself(before) and main[0].strip() not in now:
        now = f"{_MAIN.sub('', now)}\n{main[0]}"
    try:
        old, new = (dict(_definitions(parse_python(text), "")) for text in (before, now))
    except (SyntaxError, ValueError, RecursionError):
        return now
    lines, moved = now.encode().splitlines(keepends=True), doctests_in(elsewhere)
    edits: list[tuple[int, int, bytes]] = []
    homeless: dict[str, str] = {}

    def offset(line: int | None, column: int | None) -> int:
        return sum(map(len, lines[: (line or 1) - 1])) + (column or 0)

    for name, node in old.items():
        docstring = ast.get_docstring(node) or ""
        examples, present = doctests_in(docstring), name in new and ast.get_docstring(new[name])
        if not examples or examples == doctests_in(present or ""):
            continue
        if present:
            at, source = new[name].body[0], ast.get_source_segment(before, node.body[0]) or ""
            span = offset(at.lineno, at.col_offset), offset(at.end_lineno, at.end_col_offset)
            edits.append((*span, source.encode()))
        elif name in new or not all(each in moved for each in examples):
            homeless[name or "module"] = docstring
    if homeless:  # doctest also runs what `__test__` holds. It must stand before a call of `testmod`.
        code = (each for each in new[""].body if not isinstance(each, ast.Expr | ast.ImportFrom))
        first = [min(part.lineno for part in [each, *getattr(each, "decorator_list", ())]) for each in code]
        start = offset(min(first, default=len(lines) + 1), 0)
        edits.append((start, start, f"\n__test__ = {homeless!r}\n".encode()))
    data = now.encode()
    for start, end, replacement in sorted(edits, reverse=True):
        data = data[:start] + replacement + data[end:]
    return data.decode()


def _definitions(node: ast.AST, name: str) -> Iterator[tuple[str, _Definition]]:
    if isinstance(node, _Definition):
        name = f"{name}.{getattr(node, 'name', '')}".strip(".")
        yield name, node
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield from _definitions(child, name)


def with_original_rust_tests(before: str, now: str, *, allows_new: bool) -> str:
    tests = cases = _RUST_TEST.findall(before)
    if allows_new:  # They may stand among the old.
        cases = [case.rstrip("}\n ") for each in tests for case in re.split(r"(?=#\[test\])", each)]
    if tests and not (
        all(case in now for case in cases) and now.count("#[ignore") <= before.count("#[ignore")
    ):
        now = "\n".join([_RUST_TEST.sub("", now), *tests, ""])
    for number, example in enumerate(_RUST_EXAMPLE.findall(before)):
        if example not in now:
            now += f"\n{example.replace('//!', '///')}\npub mod original_example_{number} {{}}\n"
    return now


def without_new_silencers(before: str, now: str) -> str:
    """Drops each new comment that silences a linter on old code. New code may come with its own."""
    old = {line.strip() for line in before.splitlines()}
    kept = []
    for line, following in pairwise([*now.splitlines(keepends=True), ""]):
        code = _SILENCER.sub("", line)
        if code == line or line.strip() in old:
            kept.append(line)
        elif code.strip():
            kept.append(code if code.strip() in old else line)
        elif _OF_THE_NEXT_LINE.search(line) and following.strip() not in old:
            kept.append(line)
    return "".join(kept)
