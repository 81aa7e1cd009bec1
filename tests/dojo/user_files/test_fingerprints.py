from hardknock_chaos.dojo.user_files.fingerprints import Fingerprints
from tests.dojo.repositories import sh, write


def test_a_linked_folder_is_hashed_and_a_loop_ends(tmp_path):
    write(tmp_path, {"graders/grade.sh": "", "lib/rules": "strict"})
    sh(tmp_path, "ln -s ../lib graders/lib; ln -s . lib/itself; ln -s ../graders lib/back")
    files = Fingerprints({"task": [tmp_path / "graders"]}, tmp_path, [])
    write(tmp_path, {"lib/rules": "lax"})
    assert files.first_change() == ("task", f"{tmp_path}/graders/lib/rules")


def test_links_within_the_folder_or_above_it_move_no_pin(tmp_path):
    write(tmp_path, {"graders/lib/rules": "strict", "log": ""})
    before = Fingerprints({"task": [tmp_path / "graders"]}, tmp_path, []).hash_of("task")
    sh(tmp_path, "ln -s lib graders/lib64; ln -s .. graders/up")
    assert Fingerprints({"task": [tmp_path / "graders"]}, tmp_path, []).hash_of("task") == before
