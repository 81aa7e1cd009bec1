"""The campaign and its workspace as they were when the bridge started."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import trio

from hardknock_chaos.campaign.commands.needs import needed_files
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.dojo.user_files.fingerprints import Fingerprints
from hardknock_chaos.reports.files import own_reports
from hardknock_chaos.results import Scope
from hardknock_chaos.results.pins import Pins
from hardknock_chaos.scheduler.pins.code import code_hashes, judge_hashes
from hardknock_chaos.scheduler.pins.present import own_output_of, scope_now, snapshot_of
from hardknock_chaos.studies.fixes.identity import for_task, has_other_checks, is_another_agent


@dataclass(frozen=True)
class FrozenCampaign:
    """A campaign with its snapshot and hashes, taken once so that what a caller writes later never runs."""

    campaign: Campaign
    snapshot: Snapshot
    files: Fingerprints
    own_output: Sequence[Path]
    code: Mapping[str, str]
    check_pins: Pins
    is_trusted: bool
    """The caller could run the code and read the graders anyway, as `--trust-patches` declares."""

    @classmethod
    def of(
        cls, campaign: Campaign, private: Sequence[Path] = (), *, is_trusted: bool = False
    ) -> "FrozenCampaign":
        """`private` files are kept from the snapshot, and masked in the sandbox."""
        campaign = campaign.model_copy(update={"candidates": {}})
        own_output = [*own_reports(None), *private]
        left_out = own_output_of(campaign, own_output)
        files = Fingerprints(needed_files(campaign), campaign.folder, left_out)
        snapshot = trio.run(snapshot_of, campaign, left_out)
        graders = {name: files.hash_of(f"task {name}") for name in campaign.tasks}
        check_pins = {"judges": judge_hashes(campaign, snapshot), "graders": graders}
        return cls(
            campaign, snapshot, files, own_output, code_hashes(campaign, snapshot), check_pins, is_trusted
        )

    def has_changed_since(self, scope: Scope, task: str | None) -> bool:
        """Whether the agent's settings, files or code, or the task's checks, differ from the scope's."""
        if scope.agent not in self.campaign.agents:
            return True
        files = self.files.hash_of(f"agent {scope.agent}")
        now = scope_now(self.campaign, scope.agent, scope.version, files, self.code[scope.agent])
        return is_another_agent(scope, now) or has_other_checks(scope, for_task(now, self.check_pins, task))
