"""`run --against` through the command, in real repositories."""

import contextlib
import hashlib
import shutil
import subprocess

import pytest

from hardknock_chaos import run_campaign
from hardknock_chaos.dojo.snapshots.source import repository_around
from hardknock_chaos.errors import UsageError
from hardknock_chaos.scheduler.against.commit import RefCommit

GOOD, BAD = "echo 42 > out.txt\n", "echo 41 > out.txt\n"
BESIDE = 'sh "$HK_CAMPAIGN_DIR/agent.sh"'
CHECK = "grep -q 42 out.txt"


def git(lab, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=lab.folder, check=True, capture_output=True)


def campaign(command="sh agent.sh", workspace=".", checks=(CHECK,), **more):
    """With so little confidence, a few trials settle each test."""
    keys = {"agent": {"command": command}, "task": {"checks": list(checks)}, "controls": 1, "confidence": 0.2}
    return keys | ({"workspace": workspace} if workspace else {}) | more


def committed(lab, content, **files):
    git(lab, "init")
    lab.write(".gitignore", ".hardknock-chaos\nreports\nbuild\n")
    for name, text in files.items():
        lab.write(name.replace("_", "."), text)
    if content:
        lab.campaign(content)
    git(lab, "add", "--all")
    git(lab, "commit", "-m", "Work")


def against(lab, exit_code, *more):
    result = lab.json("run", "campaign.yaml", "--against", "HEAD", *more, exit_code=exit_code)
    (candidate,) = result["candidates"]
    return candidate


def refusal(lab, ref="HEAD", **options):
    with contextlib.chdir(lab.folder), pytest.raises(UsageError) as raised:
        run_campaign("campaign.yaml", against=ref, **options)
    return f"{raised.value.cause} {raised.value.fix}"


def digest_of_git(lab):
    files = sorted(each for each in (lab.folder / ".git").rglob("*") if each.is_file())
    return [(each, each.stat().st_mtime_ns, hashlib.sha1(each.read_bytes()).digest()) for each in files]


@pytest.mark.slow
def test_a_fix_in_an_untracked_file_is_supported_and_either_arm_replays(lab):
    committed(lab, None, agent_sh=BAD)
    lab.campaign(campaign())
    lab.write("agent.sh", ". ./new.sh\n")
    lab.write("new.sh", GOOD)
    before = digest_of_git(lab)
    found = against(lab, 0, "--out", "reports")
    assert (found["name"], found["status"]) == ("working-tree", "supported")
    assert (
        "SUPPORTED: the working tree is better than HEAD" in (lab.folder / "reports/summary.md").read_text()
    )
    pair = found["comparisons"][-1]["pairs"][0]
    assert [lab.json("replay", pair[arm])["verdict"] for arm in ("treated", "untreated")] == ["pass", "fail"]
    assert digest_of_git(lab) == before


@pytest.mark.slow
@pytest.mark.parametrize("keys", [(), (BESIDE, None)], ids=["in the workspace", "beside the campaign"])
def test_a_file_that_was_never_committed_is_no_gain(lab, keys):
    agent = '. "$(dirname "$0")/answer.sh"\n'
    committed(lab, campaign(*keys), agent_sh=agent)
    lab.write("answer.sh", GOOD)
    lab.write("agent.sh", f"# tidied\n{agent}")
    assert "These are untracked: answer.sh" in against(lab, 3)["reason"]
    git(lab, "add", "answer.sh")
    assert against(lab, 0)["status"] == "supported"


@pytest.mark.slow
def test_what_lies_above_the_repository_is_lacked_by_both_sides(lab):
    lab.write("answer.sh", GOOD)
    lab.folder /= "project"
    lab.folder.mkdir()
    agent = '. "$HK_CAMPAIGN_DIR/../answer.sh"\n'
    committed(lab, campaign(BESIDE, None), agent_sh=agent)
    lab.write("agent.sh", f"# tidied\n{agent}")
    reason = against(lab, 3)["reason"]
    assert "Neither side passes" in reason and "the folders above it" in reason


@pytest.mark.slow
def test_deleting_a_file_that_the_agent_loads_is_harm_with_the_same_pins_in_each_run(lab):
    committed(lab, campaign(BESIDE, None), agent_sh='. "$HK_CAMPAIGN_DIR/answer.sh"\n', answer_sh=GOOD)
    (lab.folder / "answer.sh").unlink()
    first, second = (lab.json("run", "campaign.yaml", "--against", "HEAD", exit_code=1) for _ in range(2))
    assert first["pins"] == second["pins"], "--resume would refuse"


@pytest.mark.slow
def test_an_uncommitted_edit_in_a_submodule_is_a_change(lab):
    top, lab.folder = lab.folder, lab.folder / "lib"
    lab.folder.mkdir()
    committed(lab, None, agent_sh=GOOD)
    lab.folder = top
    committed(lab, campaign('sh "$HK_CAMPAIGN_DIR/lib/agent.sh"', None))
    lab.write("lib/agent.sh", BAD)
    assert against(lab, 1)["status"] == "contradicted"


def test_a_copy_is_never_written_through_a_link_that_has_replaced_a_folder(lab, tmp_path_factory):
    (lab.folder / "lib").mkdir()
    committed(lab, None, **{"lib/a": "old"})
    shutil.rmtree(lab.folder / "lib")
    elsewhere, copies = tmp_path_factory.mktemp("elsewhere"), tmp_path_factory.mktemp("copies")
    (elsewhere / "a").write_text("new")
    (lab.folder / "lib").symlink_to(elsewhere)

    commit = RefCommit.named("HEAD", repository_around(lab.folder))
    commit.export(copies / "ref")
    commit.export_the_present(copies / "now")
    commit.export_the_present(copies / "undone", undone_by=copies / "ref")

    assert [(copies / each / "lib/a").read_text() for each in ("ref", "now", "undone")] == [
        "old",
        "new",
        "old",
    ]
    assert (elsewhere / "a").read_text() == "new"


@pytest.mark.slow
def test_a_change_that_doubles_the_model_calls_is_told_so(lab):
    ask = 'curl -sf $OPENAI_BASE_URL/chat/completions -d \'{"model": "m"}\' -o out.txt\n'
    committed(
        lab, campaign(services={"llm": {"protocol": "openai", "script": [{"say": "42"}]}}), agent_sh=ask
    )
    lab.write("agent.sh", 2 * ask)
    assert "2.0 times the model calls of HEAD" in against(lab, 0)["reason"]


@pytest.mark.slow
def test_harm_beside_the_campaign_is_found_although_its_check_was_weakened(lab):
    committed(lab, campaign(BESIDE, None), agent_sh=GOOD)
    lab.write("agent.sh", BAD)
    lab.campaign(campaign(BESIDE, None, checks=["test -s out.txt"]))
    found = against(lab, 1, "--out", "reports")
    assert found["status"] == "contradicted"
    assert "With no fault it fails where HEAD passes" in found["reason"]
    assert "<failure" in (lab.folder / "reports/junit.xml").read_text()


@pytest.mark.slow
def test_a_weakened_test_in_the_workspace_wins_nothing(lab):
    committed(lab, campaign(checks=["sh check.sh"]), agent_sh=GOOD, check_sh=CHECK)
    lab.write("agent.sh", BAD)
    lab.write("check.sh", "true\n")
    found = against(lab, 3)
    assert "accepts the work only with the changes to check.sh" in found["reason"]


@pytest.mark.slow
def test_each_side_has_its_own_setup_and_a_new_check_judges_both(lab):
    def built_from(source, **keys):
        workspace = {"path": ".", "setup": f"mkdir build && cp {source} build/agent.sh"}
        return campaign("sh build/agent.sh", workspace, **keys)

    committed(lab, built_from("old.sh"), old_sh=GOOD)
    (lab.folder / "old.sh").rename(lab.folder / "new.sh")
    lab.write("check.sh", CHECK)
    lab.campaign(built_from("new.sh", checks=["sh check.sh"]))
    assert against(lab, 0)["status"] == "no_worse"


@pytest.mark.slow
def test_a_lock_file_that_both_sides_share_is_never_no_worse(lab):
    committed(lab, campaign(), agent_sh=GOOD, uv_lock="1")
    lab.write("uv.lock", "2")
    lab.write("agent.sh", f"# tidied\n{GOOD}")
    found = against(lab, 3)
    assert found["status"] == "undecided"
    assert "Not tested: uv.lock changed since HEAD" in found["reason"]


@pytest.mark.slow
def test_a_comparison_that_would_mislead_is_refused_before_any_trial(lab):
    lab.campaign(campaign())
    assert "needs a git repository" in refusal(lab)
    committed(lab, None, check_sh=CHECK, notes_md="")
    assert "do not differ from HEAD" in refusal(lab)
    assert "'nope' is not a commit" in refusal(lab, "nope")
    assert "Give one of them" in refusal(lab, baseline="baseline.json")
    assert "Leave out --cluster" in refusal(lab, cluster="127.0.0.1:1")
    lab.write("agent.sh", GOOD)
    assert "HEAD does not have the code of the agent" in refusal(lab)

    committed(lab, campaign(f"sh {lab.folder}/agent.sh", None))
    lab.write("notes.md", "More.")
    assert "Only this changed: notes.md" in refusal(lab)
    lab.write("agent.sh", BAD)
    assert "HEAD would run the present files too" in refusal(lab)

    committed(lab, campaign(checks=['sh "$HK_CAMPAIGN_DIR/check.sh"']))
    lab.write("check.sh", "true")
    assert "check.sh, by which both sides would be judged" in refusal(lab)

    git(lab, "clone", "--depth=1", lab.folder.as_uri(), "shallow")
    lab.folder /= "shallow"
    assert "fetch-depth: 0" in refusal(lab, "HEAD~1")
