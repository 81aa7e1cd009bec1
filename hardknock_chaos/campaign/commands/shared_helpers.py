"""The definitions that graders judge with, in files that also hold the product or that the product loads.

A definition is written `path:name`."""

import builtins
import math
import re
from collections.abc import Iterator
from functools import cache, cached_property

from hardknock_chaos.campaign.commands.definitions import (
    HAS_DEFINITIONS,
    TopLevel,
    statements_of,
    text_of_definition,
    with_original_definitions,
)
from hardknock_chaos.campaign.commands.helpers import Helpers, Intent, can_fail
from hardknock_chaos.campaign.commands.loading import Loading, stem_of, subject_of
from hardknock_chaos.campaign.commands.roles import Role, Roles

_ONLY_PASSES_ON = re.compile(
    r"(\s|#.*\n)*(import |from |export \{|module\.exports *=|__all__|\w.*= *require\()"
)
_PLAIN_VALUE = re.compile(
    r"""^[\w .:]+= *(-?[\d.][\w.-]*|"[^"]*"|'[^']*'|[Tt]rue|[Ff]alse);? *(#.*|//.*)?\Z""", re.MULTILINE
)
_CLASS = re.compile(r"^(export )?class ", re.MULTILINE)


class SharedHelpers:
    """Tells the definitions that judge from those that are judged, as `Helpers` does for whole files."""

    def __init__(self, code: Loading, helpers: Helpers, intent: Intent, graders: list[str]) -> None:
        self._code, self._helpers, self._intent, self._graders = code, helpers, intent, graders
        self._statements = cache(self._find_statements)
        self._names = cache(self._find_names)
        self._roles_in = cache(self._find_roles)

    def put_back(self, path: str, now: str) -> str:
        """The agent's text of a file, with its helpers as they were."""
        if not (own := [each for each in self.all if _file(each) == path]):
            return now
        words = set(re.findall(r"(?<![.\w])\w+(?=\()", "\n".join(map(self.text, own))))
        shadows = words.intersection(dir(builtins)) - self._names(path)
        return with_original_definitions(path, self._code.text(path), now, {*map(_name, own), *shadows})

    def text(self, definition: str) -> str:
        return text_of_definition(self._statements(_file(definition)), _name(definition))

    @cached_property
    def all(self) -> set[str]:
        """Those that the graders judge with, and those that only serve these."""
        given = [(user, each) for user in self._graders for each in self._roles_in(user).having(*Role)]
        votes = [(each, self._judges_in(user, each)) for user, each in given if _name(each)]
        tested = {each for each, judges in votes if judges is False}
        found = {each for each, judges in votes if judges} - tested
        found = {each for each in found if not self._code.grades(_file(each))}
        while True:
            used = {other for each in found for other in self._used_by(each)} - found - tested
            serving = {
                each
                for each in used
                if not self._intent.names(_name(each))
                and (_PLAIN_VALUE.search(self.text(each)) or not self._product_uses(each, found))
            }
            if not serving:
                return found
            found |= serving

    def _judges_in(self, user: str, definition: str) -> bool | None:
        """True if this grader judges with it, False if it may be testing it, and None if it does neither."""
        roles, path, intent = self._roles_in(user), _file(definition), self._intent
        role = roles.of(definition)
        if role is Role.SHOWN and can_fail(self.text(definition), roles):
            role = Role.JUDGE
        if role < Role.UNCLEAR:
            return None
        if role is Role.TESTED or intent.names(_name(definition)):
            return False
        # What the tests' own code makes is an input, and no result.
        judged = {each for each in roles.beside[definition] if not self._code.grades(_file(each))}
        if not judged:
            return False
        files = set(map(_file, judged)) - {path}
        first = min(map(intent.place_of, filter(None, files)), default=math.inf)
        if not files or subject_of(user) == stem_of(path) or intent.place_of(path) < first:
            # The file is under test. Only the prompt can tell its parts apart.
            is_asked = any(intent.names(_name(each)) for each in judged if _name(each))
            return is_asked and role is Role.JUDGE and not self._product_uses(definition, set())
        apart = (each for each in files if each and self._code.top(each) != self._code.top(path))
        work_is_elsewhere = not intent.is_work(path) and any(map(intent.is_work, apart))
        text = self.text(definition)
        if not self._product_uses(definition, set()):
            return work_is_elsewhere or (role is Role.JUDGE and not _CLASS.search(text))
        # A function of the product that calls on other files does more than compare.
        if role is not Role.JUDGE or any(_file(each) != path for each in self._used_by(definition)):
            return False
        is_simple = _PLAIN_VALUE.search(text) or self._code.is_function(path, _name(definition))
        return definition in roles.comparing or (work_is_elsewhere and bool(is_simple))

    def _product_uses(self, definition: str, helpers: set[str]) -> bool:
        """Whether code other than graders and helpers mentions it, other than to import or export it."""
        name = _name(definition)
        word = re.compile(rf"\b{re.escape(name)}\b")

        def uses(path: str, statement: TopLevel) -> bool:
            names, text = statement
            is_own = name in names or (bool(names) and all(f"{path}:{each}" in helpers for each in names))
            passes_on = _ONLY_PASSES_ON.match(text) and f"{name} as " not in text
            return bool(word.search(text)) and not is_own and not passes_on

        others = (path for path in self._code.mentioning(name) if not self._code.grades(path))
        users = (path for path in others if any(uses(path, each) for each in self._statements(path)))
        return not all(map(self._helpers.has, users))

    def _used_by(self, definition: str) -> Iterator[str]:
        path = _file(definition)
        imports = dict(self._code.imports(path))
        for word in set(re.findall(r"[A-Za-z_][\w.]*", self.text(definition))):
            if (first := word.partition(".")[0]) in self._names(path):
                yield f"{path}:{first}"
            if first in imports and _name(part := self._part(imports[first], word)):
                yield part

    def _part(self, path: str, word: str) -> str:
        return next((f"{path}:{name}" for name in word.split(".") if name in self._names(path)), path)

    def _find_roles(self, user: str) -> Roles:
        real = {alias: name for name, alias in re.findall(r"(\w+) as (\w+)", self._code.text(user))}
        return self._code.roles_in(user, lambda path, word: self._part(path, real.get(word, word)))

    def _find_statements(self, path: str) -> list[TopLevel]:
        return statements_of(path, self._code.text(path))

    def _find_names(self, path: str) -> set[str]:
        statements = self._statements(path) if HAS_DEFINITIONS.search(path) else ()
        return {name for each in statements for name in each.names}


def _file(definition: str) -> str:
    return definition.partition(":")[0]


def _name(definition: str) -> str:
    return definition.partition(":")[2]
