import tarfile

import pytest
import trio

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.cluster.bundle import MAX_FOLDER_BYTES, folder_of, pack
from hardknock_chaos.dojo.snapshots.snapshot import take_snapshot
from hardknock_chaos.dojo.user_files.fingerprints import Fingerprints
from hardknock_chaos.errors import UsageError


def test_a_linked_folder_travels_and_has_the_same_hash_on_arrival(lab, tmp_path):
    graders = lab.write("graders/grade.sh", "").parent
    lab.write("lib/rules", "strict")
    (graders / "lib").symlink_to("../lib")
    campaign = load_campaign(lab.campaign({"agent": {"command": "true"}, "task": {"files": ["graders"]}}))
    pack(campaign, trio.run(take_snapshot, None), [], tmp_path)
    with tarfile.open(tmp_path / "files") as archive:
        archive.extractall(tmp_path / "far", filter="tar")
    far = tmp_path / "far" / lab.folder.relative_to("/")
    assert (far / "graders/lib/rules").read_text() == "strict"
    here, there = (Fingerprints({"task": [at / "graders"]}, at, []) for at in (lab.folder, far))
    assert here.hash_of("task") == there.hash_of("task")


def test_the_campaigns_folder_travels_without_what_is_ignored_secret_or_ours(lab, tmp_path):
    sent = ["settings/tries.txt", ".env.example", "ignored/listed"]
    kept = ["ignored/big", ".env", "deep/server.key", "out/result.json"]
    for name in (*sent, *kept):
        lab.write(name, "text")
    lab.write(".gitignore", "ignored\n")
    (lab.folder / "linked").symlink_to("settings")
    (lab.folder / "innocent").symlink_to(".env")
    campaign = load_campaign(lab.campaign({"agent": {"command": "true", "files": ["ignored/listed"]}}))
    bundle, _ = pack(campaign, trio.run(take_snapshot, None), [lab.folder / "out"], tmp_path)
    with tarfile.open(tmp_path / "files") as archive:
        archive.extractall(tmp_path / "far", filter="tar")
    far = tmp_path / "far" / lab.folder.relative_to("/")
    assert [name for name in (*sent, *kept) if (far / name).exists()] == sent
    assert (far / "linked/tries.txt").exists()
    assert sorted(bundle.withheld) == [".env", "deep/server.key", "innocent"]


def test_a_folder_that_is_too_large_is_refused(lab):
    with lab.write("data/huge", "").open("wb") as file:
        file.truncate(MAX_FOLDER_BYTES + 1)
    with pytest.raises(UsageError, match="over 256 MiB, above all in data"):
        folder_of(load_campaign(lab.campaign({"agent": {"command": "true"}})), [])
