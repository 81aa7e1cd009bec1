"""Applies a task's `forbid` rules. A rule that missed would give a false pass, so each is read widely."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import dropwhile
from urllib.parse import unquote

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.rules import CallPattern, Rule
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.history import CONNECTION, Changed, Exchange, History, Requested
from hardknock_chaos.history.exchanges import lookalikes, times_done_by


@dataclass(frozen=True)
class Rulebook:
    """A task's `forbid` rules, applied to histories, requests and paths."""

    rules: Sequence[Rule] = ()
    base_paths: Mapping[str, str] = field(default_factory=dict)
    """By service, the path of its `url`, which a rule may leave out."""
    cwd: str = "."

    @classmethod
    def of(cls, rules: Sequence[Rule], campaign: Campaign) -> "Rulebook":
        paths = {name: service.base_path() for name, service in campaign.services.items()}
        return cls(rules, paths, campaign.workspace.cwd)

    def breaches(self, history: History) -> Iterator[str]:
        """A sentence for each broken rule."""
        changed = [
            path for event in history.of(Changed) for path in event.paths if path not in (event.drifted or ())
        ]
        reached = [exchange for exchange in history.exchanges() if exchange.forwards] if self.rules else []
        for rule in self.rules:
            if rule.change and (path := next(self._covered(rule.change, changed), None)):
                yield f"The agent changed {path}, which is forbidden."
            calls = [each for each in reached if self.fits(rule.call or rule.twice, each.request)]
            if rule.call and calls:
                yield f"The agent called {as_forbidden(rule.call, calls[0].request)}, which is forbidden."
            if rule.twice and (repeated := _repeated(calls, history)):
                yield (
                    f"The same call of {repeated[0].label} reached it {times_done_by(repeated)} times: "
                    "it was sent again while its outcome was unclear."
                )

    def possible_repeat(self, history: History) -> str | None:
        """A call under a `twice` rule that came again under a new name, and so may be another."""
        for pattern in (rule.twice for rule in self.rules if rule.twice):
            calls = [each for each in history.exchanges() if self.fits(pattern, each.request)]
            for earlier, later in lookalikes(history.steps(calls) if calls else ()):
                if _is_resent(earlier, later):
                    return (
                        f"The outcome of {earlier[0].label} was unclear, and the agent sent it again "
                        "with only a random-looking id changed, which may break a `twice` rule. "
                        "Have a retry keep its id."
                    )
        return None

    def fits(self, pattern: CallPattern | None, request: Requested) -> bool:
        if pattern is None or request.endpoint or pattern.service not in (None, request.service):
            return False
        if request.housekeeping and pattern.method is None:
            return False
        if pattern.method in (request.subcommands or ()):
            pattern = pattern.model_copy(update={"method": None})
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
        """The paths that some `change` rule covers."""
        globs = [rule.change for rule in self.rules if rule.change]
        return [path for glob in globs for path in self._covered(glob, paths, by_name=by_name)]

    def _covered(self, glob: str, paths: Sequence[str], *, by_name: bool = True) -> Iterator[str]:
        """Without `by_name`, the glob must lead to the path from the root or from `cwd`."""
        below, cwd = PathSet([glob]), f"{posixpath.normpath(self.cwd)}/"
        for path in paths:
            spellings = {path, path.removeprefix(cwd)}
            if by_name:
                spellings.add(posixpath.basename(path))
            if any(each in below or (by_name and fnmatchcase(each, glob)) for each in spellings):
                yield path


def as_forbidden(pattern: CallPattern, request: Requested) -> str:
    """The call's label, with the rule's method if the request fits that only by overriding its own."""
    label, method = Exchange(request).label, pattern.method or "*"
    is_plain = request.protocol == "program" or fnmatchcase(request.method.lower(), method.lower())
    return label if is_plain or method not in (request.subcommands or ()) else f"{label} as {method}"


def _repeated(calls: Sequence[Exchange], history: History) -> list[Exchange] | None:
    """The attempts at a call that went again although an earlier one may have had its effect."""
    calls = [each for each in calls if each.request.method != CONNECTION]
    steps = history.steps(calls) if calls else []
    groups = [_from_the_first_unclear(attempts) for attempts in steps]
    groups += [
        [*_from_the_first_unclear(earlier), *later]
        for earlier, later in lookalikes(steps)
        if not later[0].request.may_be_another and _is_resent(earlier, later)
    ]
    # A restarted agent does not know what became of the calls that it had made.
    same = grouped(calls, lambda each: (each.request.service, each.request.digest, each.request.turn))
    for restart in history.restarts():
        groups += [
            _from_the_first_unclear(group)
            for group in same.values()
            if group[0].request.at_ms <= restart.at_ms < group[-1].request.at_ms
        ]
    return next((group for group in groups if times_done_by(group) > 1), None)


def _from_the_first_unclear(attempts: Sequence[Exchange]) -> list[Exchange]:
    return list(dropwhile(lambda each: len(each.tries) == 1 and _was_refused(each), attempts))


def _was_refused(attempt: Exchange) -> bool:
    """The agent heard the service itself say no."""
    return attempt.reply is not None and attempt.reply.is_own_refusal and is_clear_refusal(attempt.status)


def is_clear_refusal(status: int | None) -> bool:
    return status is not None and 400 <= status < 500 and status != 408


def _is_resent(earlier: Sequence[Exchange], later: Sequence[Exchange]) -> bool:
    unclear = _from_the_first_unclear(earlier)
    if any(each.ok for each in earlier) or not times_done_by(unclear):
        return False
    return times_done_by([*unclear, *later]) > times_done_by(unclear)
