import tarfile

import trio

from hardknock_chaos.campaign.loader import load_campaign
from hardknock_chaos.cluster.luggage import pack
from hardknock_chaos.dojo.fingerprints import Fingerprints
from hardknock_chaos.dojo.snapshot import take_snapshot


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
