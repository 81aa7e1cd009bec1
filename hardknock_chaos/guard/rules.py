"""Enforces a task's `forbid` rules: `call` and `twice` before each attempt, and `change` at the end."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.rules import Rule, methods_fitting
from hardknock_chaos.dojo.user_files.fingerprints import TOOL_FOLDERS
from hardknock_chaos.dojo.worktrees.worktree import content_of
from hardknock_chaos.errors import UsageError
from hardknock_chaos.gateway.core.replies import ReplyReader
from hardknock_chaos.gateway.core.sink import Backend, Head, Sink
from hardknock_chaos.gateway.pipeline.admission import UNCHECKABLE, Refused
from hardknock_chaos.gateway.recovery.attempt import outcome_of
from hardknock_chaos.history import Exchange, Requested
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import header, json_object
from hardknock_chaos.protocols.method_override import overriding_methods
from hardknock_chaos.trial.grading.changes import DEPENDENCIES
from hardknock_chaos.verdicts.forbidden import Rulebook, as_forbidden, is_clear_refusal

_MAX_ERROR_BYTES = 2**16


def require_enforceable(rules: Iterable[Rule], campaign: Campaign) -> None:
    """Refuse a rule on a `tcp` service, since guard does not handle TCP connections."""
    for name in (rule.call.service for rule in rules if rule.call and rule.call.service):
        if campaign.services[name].form == "tcp":
            raise UsageError(
                f"guard cannot enforce the `forbid` rule on the tcp service '{name}'",
                "Give --task a task without that rule.",
            )


class Enforcer:
    """The gateway's admission check under guard, which refuses calls that break a `call` or `twice` rule.

    A clear outcome ends a step, so a repeat after an unclear outcome belongs to the same step."""

    def __init__(self, rulebook: Rulebook, on_refusal: Callable[[str], None]) -> None:
        self._rulebook = rulebook
        self._on_refusal = on_refusal
        self._unclear: dict[tuple[str, int], str | None] = {}
        """By service and step, the idempotency key of a call that ended with no clear outcome."""
        # No call may be forgotten, and a nameless database spills to disk instead of growing in memory.
        self._sent = sqlite3.connect("", isolation_level=None)
        self._sent.execute("PRAGMA cache_size = -512")
        self._sent.execute("CREATE TABLE sent (call PRIMARY KEY, key, effects) WITHOUT ROWID")

    def close(self) -> None:
        self._sent.close()

    async def __call__(self, requested: Requested, backend: Backend, call: Call, sink: Sink) -> None:
        book = self._rulebook
        if call.dialect.hides_a_tool_call(call.request):
            raise self._refusal(UNCHECKABLE)
        if header(call.request.headers, "upgrade") and self._looks_into_messages(requested.service):
            raise self._refusal(
                "A `forbid` rule on a tool or a model cannot be checked inside a WebSocket. "
                f"If the rule is not meant for {requested.service}, give it a `service`."
            )
        runs = (*call.info.subcommands, *call.info.possible_methods, *overriding_methods(call.request))
        requested = replace(requested, subcommands=methods_fitting(book.rules, runs))
        if broken := next((rule.call for rule in book.rules if book.fits(rule.call, requested)), None):
            raise self._refusal(f"The task forbids calling {as_forbidden(broken, requested)}.")
        if not requested.result_of and any(book.fits(rule.twice, requested) for rule in book.rules):
            await self._send_once(requested, backend, call, sink)
        else:
            await backend(call, sink)

    def _looks_into_messages(self, service: str) -> bool:
        patterns = filter(None, (rule.call or rule.twice for rule in self._rulebook.rules))
        return any((each.tool or each.model) and each.service in (None, service) for each in patterns)

    async def _send_once(self, requested: Requested, backend: Backend, call: Call, sink: Sink) -> None:
        name, key = f"{requested.step} {requested.service}", call.idempotency_key
        family = (requested.service, requested.resembles or requested.step)
        is_renamed = family in self._unclear and not requested.may_be_another
        # Claimed with no await since the look-up, so that of concurrent calls only one goes.
        if (is_renamed and (key is None or key != self._unclear[family])) or not self._claim(name, key):
            label = Exchange(requested).label
            raise self._refusal(
                f"The task forbids the same call of {label} twice, and the first may have had its effect."
            )
        if not call.dialect.has_visible_replies:
            await backend(call, sink)
            return
        effect = _EffectWatch(sink, call, partial(self._release, name))
        try:
            await backend(call, effect)
        finally:
            if not effect.is_clear:
                self._unclear[family] = key

    def _claim(self, name: str, key: str | None) -> bool:
        claim = """INSERT INTO sent VALUES (?, ?, 1) ON CONFLICT (call)
            DO UPDATE SET effects = effects + 1, key = excluded.key WHERE effects = 0 OR key = excluded.key"""
        try:
            return bool(self._sent.execute(claim, (name, key)).rowcount)
        except sqlite3.Error as error:
            raise self._refusal(f"A `twice` rule could not be checked: {error}.") from error

    def _release(self, name: str) -> None:
        self._sent.execute("UPDATE sent SET effects = effects - 1 WHERE call = ?", (name,))

    def _refusal(self, text: str) -> Refused:
        self._on_refusal(text)
        return Refused(text)


class _EffectWatch(ReplyReader):
    """A reader that calls back if the attempt surely had no effect, before the reply can prompt a retry."""

    def __init__(self, onward: Sink, call: Call, on_no_effect: Callable[[], None]) -> None:
        super().__init__(onward, call)
        if not call.dialect.marks_its_ending:  # then a long body is a download, and no error
            self.limit = _MAX_ERROR_BYTES
        self._on_no_effect = on_no_effect
        self.is_clear = self._has_reached = False

    def reached(self) -> None:
        self._has_reached = True
        super().reached()

    async def start(self, head: Head) -> None:
        was_unreachable = head.source == "gateway" and not self._has_reached
        was_refused = head.source == "service" and is_clear_refusal(head.status)
        if was_unreachable or was_refused or self._is_turned_away(head):
            self._note_no_effect()
        await super().start(head)

    def on_end(self, head: Head) -> None:
        if self.is_clear:
            return
        if self._is_turned_away(head):  # stdio and Gemini say so in the body
            self._note_no_effect()
        else:
            self.is_clear = head.status < 400 and not self.info.error

    def _is_turned_away(self, head: Head) -> bool:
        self.read_body(body := self.body())
        document = json_object(head.headers, body)
        return outcome_of(self.call, "whole", head, self.info, document, time.time()).turned_away

    def _note_no_effect(self) -> None:
        self.is_clear = True
        self._on_no_effect()


class ForbiddenFiles:
    """The hashes of the files under `change` rules, from before the command. Blocks.

    A command that starts outside the workspace may work there or where it started, so both are read."""

    def __init__(self, rulebook: Rulebook, workspace: Path | None, cwd: Path) -> None:
        self._rulebook = rulebook
        globs = [rule.change for rule in rulebook.rules if rule.change]
        roots = [workspace.resolve()] if workspace else []
        if not any(map(cwd.resolve().is_relative_to, roots)):
            roots.append(cwd.resolve())
        self._roots = roots if globs else []
        self._skipped = (TOOL_FOLDERS | DEPENDENCIES).difference(*(glob.split("/") for glob in globs))
        self._before = dict(self._contents())

    def changed(self) -> list[str]:
        now = dict(self._contents())
        return sorted({os.path.relpath(path) for path, _ in now.items() ^ self._before.items()})

    def _contents(self) -> Iterator[tuple[Path, bytes]]:
        for root in self._roots:
            for folder, inner, names in os.walk(root):
                inner[:] = set(inner) - self._skipped
                paths = [Path(folder, name).relative_to(root).as_posix() for name in names]
                for path in (root / each for each in self._rulebook.guarded(paths, by_name=True)):
                    with suppress(OSError):  # Reading a pipe would never end.
                        yield path, content_of(path.resolve()) if path.is_file() else b""
