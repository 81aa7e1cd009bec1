"""The sentences of the answer to `run --against`."""

from collections.abc import Iterator, Mapping, Sequence

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.common.units import a_few_of, counted
from hardknock_chaos.results import Comparison, Trial, percentage
from hardknock_chaos.results.fixes import Measure, SpendChange
from hardknock_chaos.studies.against.conditions import Scenario
from hardknock_chaos.studies.fixes.wording import abandonment

RUN_FROM_COPIES = (
    "Both sides run from a copy of the repository, so they find nothing in the folders above it."
)
_MOST_DOUBTS = 3
_MUCH_MORE = 1.5
_HARMS: dict[Measure, str] = {
    "success": "fails where {ref} passes",
    "no_duplicate": "duplicates an effect where {ref} does not",
    "no_wrong_result": "exits 0 with a wrong result where {ref} does not",
    "no_hang": "hangs where {ref} does not",
    "clean_end": "ends badly where {ref} does not",
}
_GAINS: dict[Measure, str] = {
    "success": "passes where {ref} fails",
    "clean_end": "ends cleanly where {ref} gives a wrong result, duplicates an effect or hangs",
}


def tested(ref: str, condition: Scenario, record: Comparison, trials: Mapping[str, Trial]) -> str:
    """What fresh pairs showed in one condition."""
    pairs, under = [each for each in record.pairs if each.untreated], _under(condition)
    wins, losses = (sum(each.gain == gain for each in pairs) for gain in (1, -1))
    count = f"it won {wins} and lost {losses} of {counted(len(pairs), 'fresh try', 'fresh tries')}"
    if record.outcome == "helps":
        return f"{under} it {_GAINS[record.measure].format(ref=ref)}{abandonment([record])}: {count}."
    lost = next((each for each in reversed(pairs) if each.may_be_a_loss), None)
    arms = [trials[id] for id in (lost.treated, lost.untreated) if id and id in trials] if lost else []
    shown = next((each for each in arms if not each.judged), arms[0] if arms else condition.example)
    if record.outcome == "harms":
        return f"{under} it {_HARMS[record.measure].format(ref=ref)}: {count}. {_why(shown)}"
    unjudged = f", and {record.unjudged} could not be judged" if record.unjudged else ""
    return f"{under} harm was neither shown nor ruled out: {count}{unjudged}. {_why(shown)}"


def scope(conditions: Sequence[Scenario], certain: int, campaign: Campaign) -> Iterator[str]:
    """How much "no harm" covers. In `certain` of the conditions, a test has ruled out a loss."""
    judged = [each for each in conditions if each.is_judged]
    profiles = dict.fromkeys(filter(None, (each.request.profile for each in judged)))
    where = f"with no fault and under {counted(len(profiles), 'profile')}" if profiles else "with no fault"
    yield f"No harm was found in {counted(len(judged), 'scenario')}, {where}."
    if certain:
        sure = percentage(campaign.confidence)
        which = "there" if certain == len(judged) else f"in {certain} of them"
        yield f"A loss of 20 points is ruled out {which}, at {sure} confidence."
    if rest := len(judged) - certain:
        least = counted(min(len(each.after) for each in judged), "trial")
        which = f"Each of the other {rest} had" if certain else "Each had"
        yield f"{which} at least {least}, so a harm that shows only now and then could be missed there."
    if failing := sum(any(it.verdict == "fail" for it in each.after) for each in judged):
        yield f"It still failed in {counted(failing, 'scenario')}."
    unjudged = (each for each in conditions if any(it.cause != "not_exercised" for it in each.after))
    if names := [each.request.profile or "no fault" for each in unjudged if not each.is_judged]:
        yield (
            f"It could not be judged in {counted(len(names), 'more scenario')}, where the ref is not "
            f"known to pass either: {a_few_of(list(dict.fromkeys(names)))}."
        )
    tried = {each.request.profile for each in conditions if any(it.faults_fired for it in each.after)}
    if idle := [name for name in campaign.profiles if name not in tried | profiles.keys()]:
        yield f"No fault fired under {a_few_of(idle)}, so nothing was compared there."


def dearer(ref: str, changes: Sequence[SpendChange]) -> Iterator[str]:
    """A remark, if every ordinary run would spend much more. Without a `budget` that is no harm."""
    for change in (each for each in changes if not each.with_faults):
        for key, what in (
            ("cost", "costs {} times as much as"),
            ("model_calls", "makes {} times the model calls of"),
        ):
            before, after = getattr(change.before, key), getattr(change.after, key)
            if before and after and after >= _MUCH_MORE * before:
                yield f"But with no fault it {what.format(f'{after / before:.1f}')} {ref}."
                return


def first_few(doubts: Sequence[str]) -> list[str]:
    doubts = list(dict.fromkeys(doubts))
    more = len(doubts) - _MOST_DOUBTS
    return [*doubts[:_MOST_DOUBTS], *([f"And {counted(more, 'more doubt')}."] if more > 0 else [])]


def ref_does_not_work(ref: str, plain: Scenario, *, is_replayed: bool) -> str:
    why = _why(plain.before[0]) if plain.before else ""
    if is_replayed:
        return f"{ref} does not pass with no fault, so the recording cannot judge it. {why}"
    return f"Neither side passes with no fault, so there is nothing to compare. At {ref}: {why}"


def only_lacks_files(ref: str, passed: Trial, untracked: Sequence[str]) -> str:
    found = (
        f"{ref} fails with no fault only because it lacks files of yours, with which it passed in {passed.id}"
    )
    if not untracked:
        return f"{found}. Git shows no change to them: look for a filter, or a file in a submodule."
    return (
        f"{found}. These are untracked: {a_few_of(untracked)}. Commit those that the agent already needed, "
        "and `git add` those that are part of your change."
    )


def only_counted(record: Comparison) -> str:
    return (
        f"What it gains under {record.profile} does not count: that fault ends after a number of attempts, "
        "and the gain is gone when it lasts a time instead. Wait longer between attempts."
    )


def leaves_the_recording(ref: str, condition: Scenario) -> str:
    what = f"the recording can judge {ref}, but not the working tree"
    return f"{_under(condition)} {what}. {_why(condition.example)}"


def steps_moved(ref: str, profile: str | None) -> str:
    return (
        f"The agent's steps differ from those of {ref}, so {profile} may strike another call on each side. "
        "Aim its fault at a call with `match`."
    )


def never_struck(ref: str, profile: str) -> str:
    return f"The faults of {profile} struck {ref} and never the working tree, which may bypass the gateway."


def rare_duplicate(ref: str, trial: Trial) -> str:
    how = trial.explanations.get("duplicate_effect", "")
    return f"It duplicated an effect in {trial.id}, and {ref} never did under that profile. {how}".strip()


def _under(condition: Scenario) -> str:
    if (profile := condition.request.profile) is None:
        return "With no fault"
    return f"Under {profile} ({condition.where})" if condition.where else f"Under {profile}"


def _why(trial: Trial) -> str:
    return f"In {trial.id}: {trial.explanations.get('duplicate_effect') or trial.reason}"
