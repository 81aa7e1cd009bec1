"""All that a task's checks judge with: their graders, and the helpers of those."""

from collections.abc import Collection, Sequence
from functools import cached_property

from hardknock_chaos.campaign.commands.definitions import HAS_DEFINITIONS
from hardknock_chaos.campaign.commands.graders import Graders
from hardknock_chaos.campaign.commands.helpers import Helpers, Intent
from hardknock_chaos.campaign.commands.loading import CODE, Loading, Project
from hardknock_chaos.campaign.commands.shared_helpers import SharedHelpers


class Judging:
    """One view of a workspace, for a trial's second grading and for the pins that a gate compares."""

    def __init__(
        self, checks: Sequence[Graders], project: Project, intent: Intent, new: Collection[str] = ()
    ) -> None:
        scripts = {path: text for each in checks for path, text in each.scripts.items()}
        self._code = code = Loading(
            project, scripts, lambda path: any(each.grades(path) for each in checks), new
        )
        self._graders = [
            path for path in {*scripts, *project.paths} if CODE.search(path) and code.grades(path)
        ]
        self._intent = intent
        self.helpers = Helpers(code, intent)

    @cached_property
    def shared(self) -> SharedHelpers:
        users = filter(HAS_DEFINITIONS.search, {*self._graders, *self._helper_files})
        return SharedHelpers(self._code, self.helpers, self._intent, list(users))

    def only_for_grading(self) -> set[str]:
        """The files that the graders load, and that are helpers or may be wrappers."""
        loaded = self._loaded_by({*self._graders, *self._helper_files})
        return self._helper_files | set(filter(self.helpers.may_be_a_wrapper, loaded))

    @cached_property
    def _helper_files(self) -> set[str]:
        found: set[str] = set()
        fresh = set(self._graders)
        while fresh := set(filter(self.helpers.has, self._loaded_by(fresh) - found)):
            found |= fresh
        return found

    def _loaded_by(self, users: set[str]) -> set[str]:
        loaded = {path for user in filter(CODE.search, users) for path in self._code.loaded_by(user)}
        return loaded.difference(self._graders)
