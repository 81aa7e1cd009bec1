"""The top-level definitions of Python, JavaScript and TypeScript code, to compare or to put back."""

import ast
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from hardknock_chaos.common.python_source import parse_python

HAS_DEFINITIONS = re.compile(r"\.(py|[cm]?[jt]sx?)$")
_STARTS_A_STATEMENT = re.compile(r"^(?=[\w$])", re.MULTILINE)
_DECLARED = re.compile(
    r"(?:export )?(?:(?:async )?function\*? *|(?:const|let|var|class) +|(?:module\.)?exports\.)(\w+)"
    r"|(\w+) *=[^=]"
)


class TopLevel(NamedTuple):
    """Whole lines at the top level of a file."""

    names: frozenset[str]
    """What it defines, imports or changes."""
    text: str


def statements_of(path: str, text: str) -> list[TopLevel]:
    """Together they have all of the text."""
    if not path.endswith(".py"):
        found = ((_DECLARED.match(each), each) for each in _STARTS_A_STATEMENT.split(text) if each)
        return [TopLevel(frozenset([name[1] or name[2]] if name else ()), each) for name, each in found]
    try:
        body = parse_python(text).body
    except (SyntaxError, ValueError, RecursionError):
        body = []
    lines, start = text.encode().splitlines(keepends=True), 0
    statements: list[TopLevel] = []
    for node in body:
        names, end = frozenset(_bound_by(node)), node.end_lineno or start
        own = b"".join(lines[start:end]).decode()
        if node.lineno <= start:  # It follows a semicolon.
            last = statements.pop()
            names, own = names | last.names, last.text + own
        statements.append(TopLevel(names, own))
        start = end
    return [*statements, TopLevel(frozenset(), b"".join(lines[start:]).decode())]


def _bound_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name
        case ast.alias():
            yield (node.asname or node.name).partition(".")[0]
        case ast.Name(ctx=ast.Store() | ast.Del()):
            yield node.id
        case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
            yield from re.findall(r"^\w+", ast.unparse(node))
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name)))):
            yield name
        case ast.comprehension():
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _bound_by(child)


def text_of_definition(statements: list[TopLevel], name: str) -> str:
    return "\n".join(each.text.strip() for each in statements if name in each.names)


def with_original_definitions(path: str, before: str, now: str, names: Collection[str]) -> str:
    """The code `now`, in which these names are defined as they were `before`, or not at all."""
    old, new = statements_of(path, before), statements_of(path, now)
    changed = {name for name in names if text_of_definition(old, name) != text_of_definition(new, name)}
    if not changed:
        return now
    # A statement that binds other names too, as an import may, has to stay. The originals have the last word.
    places = [at for at, each in enumerate(new) if each.names & changed] or [len(new)]
    first, last = places[0], places[-1] + 1
    between = [each for each in new[first:last] if not each.names or each.names - changed]
    originals = [each for each in old if each.names & changed]
    statements = (*new[:first], *originals, *between, *(originals if between else ()), *new[last:])
    return "".join(each.text.removesuffix("\n") + "\n" for each in statements if each.text)
