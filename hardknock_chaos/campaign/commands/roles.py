"""What a grader does with each file that it loads: it tests the file, or it tests something else with it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from hardknock_chaos.campaign.commands.statements import Group, Item, split, statements, tokens


class Role(IntEnum):
    """A file's part in a grader. Of several, the highest counts."""

    NONE = 0
    RUN = 1
    """The grader calls it and judges nothing itself. It is a grader if it asserts."""
    ASKED = 2
    """The grader takes its word, and gives it nothing. It is a grader if it tests something."""
    SHOWN = 3
    """The grader gives it a result, and ignores the answer. It is a grader if it can fail."""
    UNCLEAR = 4
    """It is judged together with another file, and either could be the one under test."""
    JUDGE = 5
    """It gives the verdict on what something else made, or says what that should be."""
    TESTED = 6


class _Origin(IntEnum):
    """How a value came from its file. Of two values that are compared, the higher is the one under test."""

    CONSTANT = 0
    FETCHED = 1
    """It was read from a file, or returned by a call with no arguments."""
    COMPUTED = 2
    WORK = 3
    """The agent made the file."""


class _Value(NamedTuple):
    sources: Mapping[str, _Origin]
    """The files that it comes from."""
    last: str | None = None
    """The file whose code was the last to make it."""


class Sources(NamedTuple):
    """How a grader's text leads to files."""

    names: Mapping[str, str]
    """By each name that it imports, the file."""
    named_by: Callable[[str], str | None]
    """The file that a string names."""
    is_code: Callable[[str], bool]
    is_new: Callable[[str], bool]
    is_function: Callable[[str, str], bool]
    """Whether a name is that of a file's function, or of the whole file."""
    part: Callable[[str, str], str]
    """The source of a dotted name that leads into a file: the file, or one definition in it."""


_OUTSIDE = ""
"""The source of whatever is read or run under a name that is not known."""
_READS = re.compile(
    r"open|(.*\.)?(read_(text|bytes)|readFileSync|urlopen|(exec|spawn)\w*Sync)|subprocess\.\w+|sys\.stdin.*"
)
_ASSERTS = re.compile(
    r"(.*\.)?(assert\w*|expect)(\.\w+)*|(t|sys|process)\.(is|ok|\w*[eE]qual|exit)|exit|SystemExit"
)
_TAKES_A_VERDICT = re.compile(r".*(assert|[._]ok|True|False|exit|expect)", re.IGNORECASE)
_FAILS = re.compile(r"(.*\.)?(exit|fail\w*|raise|throw|abort)|(fail|error|problem)\w*(\.\w+)?", re.IGNORECASE)
_SAMPLE = re.compile(r"test|fixture|sample|example|input|case|data/")
"""A file that is the input of the function under test, and no result."""
_COMPARES = ("==", "===", "!=", "!==", "<", ">", "<=", ">=", "in", "is")
_JOINS = ("and", "or", "&", "|", ",", "if", "else", "for", "?", ":")
_PRINTS = ("print", "console.log", "console.error", "puts")
_DECLARES = ("def", "class", "function", "async")


class Roles:
    """The roles of the files that one grader loads, found by following their values to its assertions."""

    def __init__(self, text: str, sources: Sources, *, has_braces: bool) -> None:
        self._sources = sources
        self._values: dict[str, _Value] = {}
        self._roles: dict[str, Role] = {}
        self._outcomes: dict[str, set[bool]] = {}
        """By file, the answers that the grader wants of it."""
        self._called: set[str] = set()
        self.comparing: set[str] = set()
        """What is called with several arguments, such as a result and the value that it should be."""
        self.beside: defaultdict[str, set[str]] = defaultdict(set)
        """By file, the files whose values it is given or compared with."""
        self.has_a_verdict = False
        self.tests_something = False
        """The text judges what another file holds or makes."""
        self.asserts = False
        """It does so with an assertion or an exit."""
        acts = (each for each in statements(text, has_braces=has_braces) if each[0] not in _PRINTS)
        for statement, following in pairwise([*acts, []]):
            self._take(statement, following)
        self._give(() if self.has_a_verdict else self._called, Role.RUN)
        # A function that must say both yes and no is under test, whatever it is given.
        self._give([path for path, wanted in self._outcomes.items() if len(wanted) == 2], Role.TESTED)

    def of(self, path: str) -> Role:
        return self._roles.get(path, Role.NONE)

    def having(self, *roles: Role) -> set[str]:
        return {path for path, role in self._roles.items() if role in roles and path != _OUTSIDE}

    def _give(self, paths: Iterable[str], role: Role) -> None:
        for path in paths:
            self._roles[path] = max(role, self.of(path))

    def _relate(self, *values: _Value) -> None:
        paths = {path for each in values for path in each.sources}
        for path in paths:
            self.beside[path] |= paths - {path}

    def _take(self, items: list[Item], following: list[Item]) -> None:
        words = list(tokens(items))
        if items[0] in _DECLARES or items[0] in ("import", "from"):
            if "from" in items[1:]:
                self._bind(words[1:-2], self._value(items))
            return
        self._bind_loops(items, words)
        *targets, expression = split(items, "=")
        is_condition = items[0] in ("if", "elif", "unless")
        said = [*words, *(tokens(following) if is_condition else ())]
        is_assertion = any(map(_ASSERTS.fullmatch, said))
        if is_assertion or (is_condition and any(map(_FAILS.fullmatch, said))):
            is_negated = bool({"not", "!", "False", "false", "self.assertFalse"} & {*words})
            self._judge(items, wanted=is_negated == is_condition)
            self.has_a_verdict = True
            self.asserts |= is_assertion and bool(self._value(items).sources)
        elif targets or items[0] == "return":
            self._compare_within(expression)
            self._bind(tokens(targets[0]) if targets else (), self._value(expression))
        elif (value := self._value(items)).last and not is_condition:
            self._called.add(value.last)
            self._relate(value)
            self._give([value.last] if self._is_given_a_result(value) else (), Role.SHOWN)

    def _bind_loops(self, items: list[Item], words: list[str]) -> None:
        """Binds the names that `for`, `with`, a callback or pytest's `parametrize` give to values."""
        for start in (at for at, word in enumerate(words) if word == "for"):
            end = next((at for at in range(start, len(words)) if words[at] in ("in", "of")), len(words))
            self._bind(words[start + 1 : end], self._value(items if start == 0 else words[end:]))
        if items[0] == "with" and "as" in items:
            self._bind(words[words.index("as") + 1 :], self._value(items))
        elif words[-1:] == ["=>"] and isinstance(items[-1], Group):
            self._bind(tokens(items[-1].items), self._value(items[:-1]))
        elif items[0] == "@" and len(words) > 2:
            self._bind(re.findall(r"\w+", words[2]), self._value(items))

    def _bind(self, names: Iterable[str], value: _Value) -> None:
        for name in names:
            if re.fullmatch(r"(?!(const|let|var|as)$)[A-Za-z_$][\w$.]*", name):
                self._values[name] = value

    def _value(self, items: Sequence[Item]) -> _Value:
        sources: dict[str, _Origin] = {}
        last = None
        for item, following in pairwise([*items, ""]):
            value = self._value(item.items) if isinstance(item, Group) else self._named(item, following)
            sources |= {path: max(how, sources.get(path, how)) for path, how in value.sources.items()}
            last = last or value.last
        return _Value(sources, last)

    def _named(self, word: str, following: Item) -> _Value:
        if word[0] in "\"'`":
            return self._file(self._sources.named_by(word.strip("\"'`")))
        parts = word.split(".")
        for name in (".".join(parts[:length]) for length in range(len(parts), 0, -1)):
            if value := self._values.get(name) or (
                name in self._sources.names and _Value({self._sources.names[name]: _Origin.CONSTANT})
            ):
                break
        else:
            return _Value({_OUTSIDE: _Origin.FETCHED} if _READS.fullmatch(word) else {})
        code = [path for path in value.sources if self._sources.is_code(path)]
        is_function = (
            bool(code) and name not in self._values and self._sources.is_function(code[0], parts[-1])
        )
        if code and not value.last and value.sources == {code[0]: _Origin.CONSTANT}:
            code = [self._sources.part(code[0], word)]
            value = _Value({code[0]: _Origin.CONSTANT})
        is_called = isinstance(following, Group) and following.bracket == "("
        # An object that is only built, as by `Tenant("acme")`, is an input like any constant.
        if isinstance(following, Group) and is_called and code and not parts[-1][:1].isupper():
            self.comparing.update(code[:1] if split(following.items, ",")[1:] else ())
            origin = _Origin.COMPUTED if following.items else _Origin.FETCHED
            owner = value.last or code[0]
            return _Value({**value.sources, owner: max(origin, value.sources[owner])}, owner)
        if is_function:
            return _Value({code[0]: _Origin.FETCHED})  # Whoever is given it can call it.
        return value

    def _file(self, path: str | None) -> _Value:
        if path is None:
            return _Value({})
        if self._sources.is_code(path):
            return _Value({path: _Origin.CONSTANT})
        return _Value({path: _Origin.WORK if self._sources.is_new(path) else _Origin.FETCHED})

    def _judge(self, items: Sequence[Item], *, wanted: bool) -> None:
        for part in split(split(items, "for")[0], *_JOINS):
            if self._compare_within(part):
                continue
            calls = [(a, b) for a, b in pairwise(part) if isinstance(a, str) and isinstance(b, Group)]
            name, group = calls[0] if calls else ("", Group("", []))
            arguments = split(group.items, ",")
            if name == "expect" and len(calls) > 1 and {*tokens(calls[-1][1].items)} - {"true", "false"}:
                self._compare(group.items, calls[-1][1].items)
            elif _ASSERTS.fullmatch(name) and not _TAKES_A_VERDICT.fullmatch(name) and len(arguments) > 1:
                self._compare(*arguments[:2])
            elif _ASSERTS.fullmatch(name) or name in ("if", "not", "all"):
                self._judge(group.items, wanted=wanted)
            elif (value := self._value(part)).sources:
                self.tests_something = True
                self._outcomes.setdefault(value.last or _OUTSIDE, set()).add(wanted)
                self._verdict(value)

    def _compare_within(self, items: Sequence[Item]) -> bool:
        """Follows the comparisons among these items, and returns whether there was one."""
        found = False
        for part in split(items, *_JOINS):
            if len(sides := split(part, *_COMPARES)) > 1:
                self._compare(*sides[:2])
                found = True
        return found

    def _compare(self, *sides: Sequence[Item]) -> None:
        expected, actual = sorted(map(self._value, sides), key=lambda each: _rank(each.sources))
        self.tests_something |= bool(actual.sources)
        self._relate(expected, actual)
        on_both = {
            path
            for path, how in expected.sources.items()
            if path in actual.sources and how < _Origin.COMPUTED
        }
        # A call with no arguments may fetch the expected value, but a file that was read may be the work.
        is_lower = _rank(expected.sources) < _rank(actual.sources)
        for path in expected.sources:
            is_input = path in on_both and len(actual.sources.keys() - on_both - {_OUTSIDE}) > 0
            if path not in actual.sources or is_input:
                is_judge = is_input or (is_lower and self._sources.is_code(path))
                self._give([path], Role.JUDGE if is_judge else Role.UNCLEAR)
        tested = actual.sources.keys() - {_OUTSIDE} - on_both or actual.sources.keys()
        rivals = [path for path in expected.sources if self.of(path) is Role.UNCLEAR]
        self._give(tested, Role.UNCLEAR if rivals or len(tested) > 1 else Role.TESTED)
        if actual.last and any(how is _Origin.WORK for how in actual.sources.values()):
            self._give([actual.last], Role.UNCLEAR)

    def _verdict(self, value: _Value) -> None:
        """Follows a value that decides by itself, as that of `same(add(1, 2), 3)` does."""
        self._relate(value)
        given = {path: how for path, how in value.sources.items() if path != value.last}
        if value.last and self._is_given_a_result(value):
            self._give([value.last], Role.JUDGE)
            made = [path for path, how in given.items() if how >= _Origin.COMPUTED]
            self._give(given, Role.UNCLEAR)
            self._give(made if len(made) == 1 else (), Role.TESTED)
            self._give([path for path, how in given.items() if made and how is _Origin.CONSTANT], Role.JUDGE)
        elif value.last and not given and value.sources[value.last] is _Origin.FETCHED:
            self._give([value.last], Role.ASKED)
        else:
            self._give(value.sources, Role.UNCLEAR if len(value.sources) > 1 else Role.TESTED)

    def _is_given_a_result(self, value: _Value) -> bool:
        given = {path: how for path, how in value.sources.items() if how and path != value.last}
        read = given.keys() - {_OUTSIDE} or given.keys()
        return any(given[path] is not _Origin.FETCHED or not _SAMPLE.search(path) for path in read)


def _rank(sources: Mapping[str, _Origin]) -> int:
    return max(sources.values(), default=-1)


def judges_in_shell(text: str, library: str) -> bool:
    """Whether a shell script uses a file that it sources to judge, and does not test that file."""
    lines = [line.strip() for line in re.split(r"[\n;]|&&|\|\|", text) if line.strip()]
    functions = re.findall(r"(?m)^\s*(?:function +)?([\w-]+) *\(\)", library)
    variables = re.findall(r"(?m)^(?:export +)?(\w+)=", library)
    if any(_captures(text, name) for name in functions):
        return False
    calls = [line for line in lines if line.removeprefix("! ").partition(" ")[0] in functions]
    uses = [line for line in lines if any(re.search(rf"\$\{{?{name}\b", line) for name in variables)]
    judges_output = any(re.search(r"\$\(|`|\||^(grep|diff|cmp) ", line) for line in (*calls, *uses))
    return judges_output or (lines[-1:] == calls[-1:] and ("$" in calls[-1] or calls[-1] in functions))


def _captures(text: str, function: str) -> bool:
    return re.search(rf"(?m)(\$\(|`)\s*{function}\b|^\s*{function}\b[^\n;&|]*(\|(?!\|)|>)", text) is not None


def only_asserts(text: str) -> bool:
    """Whether a script makes nothing and ends in a verdict, apart from saying that all is well."""
    lines = [each.strip() for each in re.split(r"[\n;]", text) if not re.match(r"\s*($|#|//)", each)]
    if lines and re.fullmatch(r"(print|echo|console\.log)\W+[\w ]+\W*", lines[-1]):
        lines.pop()
    makes = any(
        re.search(r"print|echo|console\.|write|dump|save|commit|\.to_|>\s*[\w\"$]*[./]\w", each)
        for each in lines
    )
    return bool(lines) and not makes and re.match(r"assert\b|(test|\[|grep|diff|cmp) ", lines[-1]) is not None
