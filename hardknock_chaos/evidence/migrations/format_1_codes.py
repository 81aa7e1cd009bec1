"""The migrations that give format 1's trials a `cause`, its caveats a `code` and its reflexes `unsafe_calls`.

Format 1 had only sentences, so the patterns here are its wording, and never change. A row that is not JSON is
left alone, to be reported as damaged when it is read.
"""

from fnmatch import fnmatchcase

_CAUSES = (
    ("fail", "The agent was still running when its time ran out.", "timed_out"),
    ("fail", "The agent died of signal *", "signal"),
    ("fail", "The agent''s command could not be run *", "command_not_run"),
    ("fail", "The agent exited with *", "nonzero_exit"),
    ("fail", "The check * rejected the work.*", "check_rejected"),
    ("fail", "The agent *, which is forbidden.", "forbidden"),
    ("fail", "The same call of *", "forbidden"),
    ("inconclusive", "The fault * was not exercised.", "not_exercised"),
    ("inconclusive", "* But that may not be its doing. *", "upstream_trouble"),
    ("inconclusive", "The check * could not run or finish.*", "check_broken"),
    ("inconclusive", "The trial was cancelled.", "cancelled"),
    ("inconclusive", "The run died *", "run_died"),
    ("inconclusive", "* changed during the run.", "files_changed"),
    ("inconclusive", "The trial''s history passed *", "history_too_long"),
    ("error", "The service *", "service_failed"),
    ("error", "The stdio server *", "service_failed"),
    ("error", "The reset of *", "service_failed"),
    ("error", "Its worker was lost *", "worker_lost"),
    ("error", "The harness failed: *", "harness_error"),
    ("*", "The command of drift *", "drift_failed"),
)
_VERDICT, _REASON = "json_extract(trial, '$.verdict')", "json_extract(trial, '$.reason')"
_WHENS = " ".join(
    f"WHEN {_VERDICT} GLOB '{verdict}' AND {_REASON} GLOB '{reason}' THEN '{cause}'"
    for verdict, reason, cause in _CAUSES
)
_STARVED = "Raise that limit to certify more. `run --resume` keeps the trials so far."

ADD_CODES = (
    f"""UPDATE trials SET trial = json_set(
        trial,
        '$.cause', CASE WHEN {_VERDICT} IN ('pass', 'degraded') THEN NULL {_WHENS} ELSE 'unclassified' END,
        '$.agent_started', json(CASE
            WHEN json_extract(trial, '$.duration_ms') IS NULL AND NOT json_extract(trial, '$.acted')
                AND ({_REASON} GLOB 'The service *' OR {_REASON} GLOB 'The reset of *')
            THEN 'false' ELSE 'true' END)
    ) WHERE json_valid(trial)""",
    f"""UPDATE runs SET result = json_set(result, '$.caveats', json((
        SELECT json_group_array(json_set(value, '$.code',
            CASE json_extract(value, '$.fix') WHEN '{_STARVED}' THEN 'search_starved' ELSE 'unclassified' END
        )) FROM json_each(result, '$.caveats')
    ))) WHERE json_valid(result)""",
)

_NEEDS = "json_extract(record, '$.needs')"
_END_OF_CALLS = f"instr(replace({_NEEDS}, ' made harmless to repeat, and', ''), ' listed in `services.')"
ADD_UNSAFE_CALLS = (
    f"""UPDATE reflexes
    SET record = json_set(record, '$.unsafe_calls', json_array(substr({_NEEDS}, 1, {_END_OF_CALLS} - 1)))
    WHERE json_valid(record) AND {_END_OF_CALLS}""",
)


def cause_of(verdict: str, reason: str) -> str:
    """The same for a trial of a report, which is never migrated."""
    for verdicts, reasons, cause in _CAUSES:
        if fnmatchcase(verdict, verdicts) and fnmatchcase(reason, reasons.replace("''", "'")):
            return cause
    return "unclassified"
