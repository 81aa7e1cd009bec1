"""The record of a trial whose outcome no worker gave."""

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.history import History, Noted
from hardknock_chaos.redaction import Redactor
from hardknock_chaos.trial.environment import passed_secrets
from hardknock_chaos.trial.record import unfinished_record
from hardknock_chaos.trial.spec import Outcome, TrialSpec


def without_outcome(spec: TrialSpec, campaign: Campaign, cancelled: bool, losses: int) -> Outcome:
    note = (
        Noted(text="The trial was cancelled.", spoils="inconclusive")
        if cancelled
        else Noted(text=f"Its worker was lost {losses} times in a row.", spoils="error")
    )
    blank = unfinished_record(spec, campaign, Redactor(passed_secrets(campaign)).value)
    trial = blank.model_copy(update={"verdict": note.spoils, "reason": note.text, "cancelled": cancelled})
    return Outcome(trial, Artifacts(History([note]), b"", b"", b""))
