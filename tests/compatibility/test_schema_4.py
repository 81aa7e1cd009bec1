"""A candidate's lesson from before lessons had errors and patches."""

import os
import shutil
from pathlib import Path

import pytest

KEPT = Path(__file__).with_name("schema-4")


@pytest.mark.slow
def test_it_is_found_by_its_error_and_a_new_run_adds_its_patch(lab):
    shutil.copytree(KEPT, lab.folder, dirs_exist_ok=True)
    (home := Path(os.environ["HARDKNOCK_CHAOS_HOME"])).mkdir()
    shutil.copy(KEPT / "evidence.db", home)
    [old] = lab.json("lessons", "--search", "ExportError: ledger stops at rows=10")
    assert (old["kind"], old["patch"]) == ("helps", None)
    [new] = lab.run(lab.folder / "campaign.yaml")["lessons"]
    assert (new["lesson_id"], len(new["runs"])) == (old["lesson_id"], 2)
    assert new["patch"] == (KEPT / "fix.patch").read_text()
