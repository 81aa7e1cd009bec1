"""A task's `forbid` rules. A rule that missed would be a false pass, so each is read widely."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from urllib.parse import unquote

from hardknock_chaos.campaign.rules import CallPattern, Rule
from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.history import Changed, Exchange, History, Requested, times_done_by
from hardknock_chaos.patterns import PathSet


@dataclass(frozen=True)
class Rulebook:
    rules: Sequence[Rule] = ()
    base_paths: Mapping[str, str] = field(default_factory=dict)
    """By service, the path of its `url`, which a rule may leave out."""
    cwd: str = "."

    @classmethod
    def of(cls, rules: Sequence[Rule], campaign: Campaign) -> "Rulebook":
        paths = {name: service.base_path() for name, service in campaign.services.items()}
        return cls(rules, paths, campaign.workspace.cwd)

    def breaches(self, history: History) -> Iterator[str]:
        """Each in a sentence."""
        changed = [path for event in history.of(Changed) for path in event.paths]
        reached = [exchange for exchange in history.exchanges() if exchange.forwards] if self.rules else []
        for rule in self.rules:
            if rule.change and (path := next(self._covered(rule.change, changed), None)):
                yield f"The agent changed {path}, which is forbidden."
            calls = [each for each in reached if self.fits(rule.call or rule.twice, each.request)]
            if rule.call and calls:
                yield f"The agent called {calls[0].label}, which is forbidden."
            if rule.twice and (repeated := _repeated(calls)):
                yield f"The same call of {repeated[0].label} reached it {times_done_by(repeated)} times."

    def fits(self, pattern: CallPattern | None, request: Requested) -> bool:
        if pattern is None or pattern.service not in (None, request.service):
            return False
        if request.housekeeping and pattern.method is None:
            return False
        spellings = {request.path}
        if request.path is not None:
            plain = "/" + posixpath.normpath(unquote(request.path)).strip("/")
            inner = plain.removeprefix(self.base_paths.get(request.service, ""))
            spellings |= {form for path in (plain, inner) for form in (path, f"{path}/", path[1:])}
        if pattern.path is not None:  # many servers ignore a path's case
            pattern = pattern.model_copy(update={"path": pattern.path.lower()})
        return any(
            pattern.fits(request.method, path and path.lower(), request.tool, request.model)
            for path in spellings
        )

    def guarded(self, paths: Sequence[str], *, by_name: bool) -> list[str]:
        """Those that some `change` rule covers."""
        globs = [rule.change for rule in self.rules if rule.change]
        return [path for glob in globs for path in self._covered(glob, paths, by_name=by_name)]

    def _covered(self, glob: str, paths: Sequence[str], *, by_name: bool = True) -> Iterator[str]:
        """Without `by_name`, the glob must lead to the path from the root or from `cwd`."""
        below, cwd = PathSet([glob]), f"{posixpath.normpath(self.cwd)}/"
        for path in paths:
            spellings = {path, path.removeprefix(cwd), *[posixpath.basename(path)] * by_name}
            if any(each in below or (by_name and fnmatchcase(each, glob)) for each in spellings):
                yield path


def _repeated(calls: Sequence[Exchange]) -> list[Exchange] | None:
    equal: dict[tuple[str, str], list[Exchange]] = {}
    for call in calls:
        equal.setdefault((call.request.service, call.request.digest), []).append(call)
    return next((group for group in equal.values() if times_done_by(group) > 1), None)
