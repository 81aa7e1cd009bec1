"""The parsers of what users write or keep. Each may refuse its input, but only with a cause and a fix."""

import base64
import json
import math
import shutil
import zlib
from contextlib import suppress
from pathlib import Path
from random import Random

from benchmarks.fuzzing.damage import damaged, mangled, with_another_value
from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.common.units import exact_duration, parse_duration
from hardknock_chaos.dojo.snapshots.snapshot import rules_within
from hardknock_chaos.dojo.worktrees.patch_secrets import without_secrets
from hardknock_chaos.errors import CampaignError, UsageError
from hardknock_chaos.evidence.files.baselines import read_baseline
from hardknock_chaos.evidence.files.cassettes import format_cassette, read_cassette
from hardknock_chaos.evidence.files.exports import read_export
from hardknock_chaos.gateway.net.http_reader import encode_head
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.playback import Playback
from hardknock_chaos.recordings.recording import RecordedRequest
from hardknock_chaos.recordings.replies import headers_for, pieces_for, texts_of
from hardknock_chaos.recordings.stored import Recording
from hardknock_chaos.redaction.redactor import Redactor

SAMPLES = Path(__file__).parents[2] / "tests" / "campaign" / "samples"

_FAULTS = [{"kind": "rate_limit", "service": "api", "times": 2, "retry_after": "1s", "rate": "1/1s"}]
_CONDITION = {"agent": "a", "task": "t", "profile": "p", "faults": _FAULTS, "successes": 3, "trials": 3}
_BASELINE = {"format": 1, "baseline": "b", "target": 0.8, "pins": {"tree": "0"}, "conditions": [_CONDITION]}
_REFLEX = {
    "id": "x-1",
    "summary": "s",
    "status": "supported",
    "armed": True,
    "stale": False,
    "trigger": "t",
    "strategy": {
        "algorithm": "exponential_backoff_with_full_jitter",
        "max_retries": 3,
        "base_ms": 1,
        "max_ms": 9,
    },
    "scope": {"agent": "a", "identity": None, "version": None, "models": [], "service": "api"},
    "provenance": {"run": None, "trials": [], "task": "t", "profile": "p", "basis": "live", "checks": []},
}
_SECRET = b"not-a-real-secret-0123456789"


def _saved(random: Random, folder: Path, value: object) -> Path:
    content = mangled(random, value) if random.random() < 0.8 else damaged(random, json.dumps(value).encode())
    (path := folder / "file.json").write_bytes(content)
    return path


def loader(random: Random, folder: Path) -> None:
    shutil.copy(SAMPLES / "fix.patch", folder)
    damage = random.choice((damaged, with_another_value, with_another_value))
    (path := folder / "campaign.yaml").write_bytes(damage(random, (SAMPLES / "every-key.yaml").read_bytes()))
    try:
        assert load_campaign(path).model_dump_json()
    except CampaignError as error:
        assert error.problems and all(each.cause and each.fix for each in error.problems), error


def durations(random: Random, folder: Path) -> None:
    text = damaged(random, random.choice((b"250ms", b"1.5s", b"2 min", b"1h30m15s"))).decode(errors="replace")
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        assert "\n" in str(error), error
    else:
        assert math.isclose(parse_duration(exact_duration(seconds)), seconds, abs_tol=1e-6), text


def cassettes(random: Random, folder: Path) -> None:
    """One that is accepted can be played, and written again."""
    try:
        cassette = read_cassette(_saved(random, folder, json.loads((SAMPLES / "cassette.json").read_bytes())))
    except UsageError:
        return
    format_cassette(cassette)
    by_task = (recordings for tasks in cassette.recordings.values() for recordings in tasks.values())
    for tape in (tape for recordings in by_task for tape in recordings.values()):
        recording = Recording(tape)
        Playback(recording).explain(RecordedRequest(method="POST", target="/notes", body={"text": "tea"}))
        for entry in recording:
            list(texts_of(entry.reply))
            pieces_for(entry.reply, Request("POST", "/"), Places({}))
            head = encode_head(
                "HTTP/1.1 200 OK", headers_for(entry.reply, Request("POST", "/"), Places({}), 0)
            )
            assert len(head.splitlines()) == len(entry.reply.headers) + 2, head


def baselines(random: Random, folder: Path) -> None:
    with suppress(UsageError):
        assert read_baseline(_saved(random, folder, _BASELINE)).format <= 1


def exports(random: Random, folder: Path) -> None:
    with suppress(UsageError):
        assert read_export(_saved(random, folder, {"format": 1, "reflexes": [_REFLEX]})).format == 1


def patterns(random: Random, folder: Path) -> None:
    glob = random.choice((b"tests/**/[a-z]*.py", b"**/" * 12 + b"b", b"app/[id].tsx", b"!/a/**/b/"))
    pattern = damaged(random, glob).decode(errors="replace")
    rules_within(pattern, "a")
    with suppress(UsageError):
        paths, path = PathSet([pattern]), "a/" * 30 + "c"
        assert path not in paths or f"{path}/below" in paths


def patch_redaction(random: Random, folder: Path) -> None:
    """Git writes the patch, so the damage is to the files that it is about."""
    content = damaged(random, b"GIT binary patch\ndiff --git a/n b/n\nkey=%b\n" % _SECRET)
    added = b"".join(b"+%b\n" % line for line in content.split(b"\n"))
    packed = zlib.compress(content)
    rows = (b"z" + base64.b85encode(packed[at : at + 52], pad=True) for at in range(0, len(packed), 52))
    binary = b"diff --git a/b b/b\nGIT binary patch\nliteral %d\n%b\n\n" % (len(content), b"\n".join(rows))
    patch = b"diff --git a/n b/n\n--- a/n\n+++ b/n\n@@ -0,0 +1 @@\n" + added + binary
    cleaned, notes = without_secrets(patch, Redactor([_SECRET.decode()]))
    assert _SECRET not in cleaned
    assert _SECRET not in content or (notes and binary not in cleaned)


TARGETS = (loader, durations, cassettes, baselines, exports, patterns, patch_redaction)
