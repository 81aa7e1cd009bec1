"""The record of a trial whose outcome no worker gave."""

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.history import History, Noted
from hardknock_chaos.trial.record import CANCELLED, unfinished_record
from hardknock_chaos.trial.secrets import redactor_for
from hardknock_chaos.trial.spec import Outcome, TrialSpec


def without_outcome(spec: TrialSpec, campaign: Campaign, cancelled: bool, losses: int) -> Outcome:
    note = (
        Noted(text=CANCELLED, spoils="inconclusive", code="cancelled")
        if cancelled
        else Noted(text=f"Its worker was lost {losses} times in a row.", spoils="error", code="worker_lost")
    )
    blank = unfinished_record(spec, campaign, redactor_for(campaign).value)
    ending = {"verdict": note.spoils, "cause": note.code, "reason": note.text, "cancelled": cancelled}
    trial = blank.model_copy(update=ending)
    return Outcome(trial, Artifacts(History([note]), b"", b"", b""))
