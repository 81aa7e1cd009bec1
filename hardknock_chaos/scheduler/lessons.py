"""A run's lessons, with what its result lacks: the candidates' changes and the failing trials' errors."""

import hashlib
import shlex
import zlib
from collections.abc import Iterator, Mapping

from hardknock_chaos.analysis.lessons.merging import lessons_of
from hardknock_chaos.analysis.lessons.topics import CandidateChange
from hardknock_chaos.campaign.hashes import digest
from hardknock_chaos.campaign.model.campaign import Campaign, CandidateSpec
from hardknock_chaos.dojo.worktrees.patch_secrets import without_secrets
from hardknock_chaos.evidence.errors import decoding
from hardknock_chaos.evidence.lesson_errors import with_errors
from hardknock_chaos.evidence.store import Evidence
from hardknock_chaos.results import Lesson, RunResult
from hardknock_chaos.results.lessons import MAX_ERROR, MAX_PATCH, MAX_TEXT, SeenError
from hardknock_chaos.trial.environment.secrets import redactor_for


class RunLessons:
    """Works out the lessons of one run."""

    def __init__(self, campaign: Campaign) -> None:
        self._campaign = campaign
        self._redactor = redactor_for(campaign)
        self._changes: dict[str, CandidateChange] = {}

    def read_candidates(self, patch_folder: str, diffs: Mapping[str, bytes]) -> None:
        """Call before the first trial, so that a lesson keeps the patch that was tested."""
        for name, spec in self._campaign.candidates.items():
            self._changes[name] = self._change(spec, "" if name in diffs else patch_folder, diffs.get(name))

    def _change(self, spec: CandidateSpec, folder: str, given: bytes | None = None) -> CandidateChange:
        diff = spec.patch.read_bytes() if spec.patch else given or b""
        patch, notes = self._fit_to_keep(diff)
        hypothesis = self._redactor.text(spec.hypothesis or "")[:MAX_TEXT] or None
        settings = [self._redactor.text(each)[:MAX_TEXT] for each in _settings(spec)]
        # The pins have a patch's path, which says nothing of a file elsewhere, such as a temporary one.
        is_pinned = spec.patch.is_relative_to(self._campaign.folder) if spec.patch else not given
        return CandidateChange(
            identity=None if is_pinned else digest([hashlib.sha256(diff).hexdigest(), hypothesis, settings]),
            hypothesis=hypothesis,
            settings=settings,
            patch=patch.decode(errors="surrogateescape") or None,
            patch_notes=notes,
            patch_folder=folder if patch else "",
        )

    def _fit_to_keep(self, diff: bytes) -> tuple[bytes, list[str]]:
        try:
            patch, notes = without_secrets(diff, self._redactor, author="its author")
        except (ValueError, IndexError, zlib.error):
            return b"", ["The patch was not kept: its binary part could not be searched for secrets."]
        if len(patch) > MAX_PATCH:
            return b"", [f"The patch was not kept: it has more than {MAX_PATCH:,} bytes."]
        return patch, notes

    async def of(self, result: RunResult, evidence: Evidence) -> list[Lesson]:
        lessons = []
        for each in lessons_of(result, await evidence.lessons(), self._changes):
            with decoding(evidence.database.path):
                lesson = await with_errors(each, [result], evidence.database.query)
            errors = {
                key: list(map(self._hidden, getattr(lesson, key))) for key in ("errors", "errors_with_fix")
            }
            lessons.append(lesson.model_copy(update=errors))
        return lessons

    def _hidden(self, error: SeenError) -> SeenError:
        """A trial may have printed a secret that only the patch names as one."""
        return error.model_copy(update={"text": self._redactor.text(error.text)[:MAX_ERROR]})


def _settings(spec: CandidateSpec) -> Iterator[str]:
    yield from (f"env {name}={value}" for name, value in spec.env.items())
    if spec.prompt:
        yield f"prompt {spec.prompt}"
    if spec.command:
        yield f"command {spec.command if isinstance(spec.command, str) else shlex.join(spec.command)}"
