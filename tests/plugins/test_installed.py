"""The example plugin, built and installed with the project's wheel in a new environment."""

import json
import shutil
import sys
from contextlib import closing

import pytest

from tests.cluster import parts as cluster_parts
from tests.examples.test_wheel import install, run
from tests.plugins.parts import CAMPAIGN, ENTRY_POINTS, EXAMPLE, declare
from tests.support import ROOT, envelope, offline, probes
from tests.support import lab as lab_module
from tests.support.forking import Forker
from tests.support.servers import serving

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

ACME = "hardknock-acme 1.0"
AS_A_MAPPING = """
import sys, yaml, hardknock_chaos
result = hardknock_chaos.run_campaign(yaml.safe_load(open("campaign.yaml")), cluster=sys.argv[1], home="own")
print(result.exit_code, result.envelopes[0].breaks_at)
"""


@pytest.fixture
def project(lab, tmp_path, monkeypatch):
    """A new environment with both wheels, whose commands the lab and the cluster then run."""
    if obstacle := offline.obstacle():
        pytest.skip(f"needs a network namespace: {obstacle}")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    (project := tmp_path / "project").mkdir()
    for source in (ROOT, shutil.copytree(EXAMPLE, tmp_path / "plugin")):
        run(
            sys.executable,
            "-m",
            "build",
            "--wheel",
            "--no-isolation",
            "--outdir",
            project,
            source,
            cwd=project,
        )
    run(sys.executable, "-m", "venv", "--without-pip", ".venv", cwd=project)
    plugin, ours = sorted(project.glob("*.whl"))
    install(project, f"{ours}[cluster]")
    install(project, "--no-index", plugin)
    monkeypatch.setattr(lab_module, "COMMAND", project / ".venv/bin/hardknock-chaos")
    monkeypatch.setattr(cluster_parts, "BIN", project / ".venv/bin")
    with closing(Forker(project / ".venv/bin/python")) as lab.forker:
        yield project


def test_a_plugin_works_everywhere_and_its_runs_outlive_it(lab, project, tmp_path):
    result = search(lab)
    [reflex] = (each["reflex_id"] for each in result["reflexes"])
    guard(lab, reflex)
    on_a_cluster(lab, tmp_path)
    lab.json("baseline", lab.campaign(CAMPAIGN.replace("{search: [1, 2, 3, 4]}", "1")), "--file", "b.json")
    python = project / ".venv/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "uninstall", "--yes", "hardknock-acme", cwd=project)
    lab.forker.close()
    without_it(lab, result, reflex)


def search(lab):
    result = lab.json("run", lab.campaign(CAMPAIGN + "confidence: 0.6\n"))
    found = envelope(result, "contended")
    assert (found["holds_up_to"], found["breaks_at"], found["certified"]) == (2, 3, True)
    assert result["pins"]["plugins"] == {"faults.locked": ACME, "protocols.acme": ACME}
    failed = next(trial for trial in probes(result) if trial["verdict"] == "fail")
    assert '"acme_code":"E423"' in lab.cli("show", failed["id"], "--output").stdout
    return result


def guard(lab, reflex):
    verified = lab.json("reflex", "verify", reflex)
    assert (verified["status"], verified["strategy"]["algorithm"]) == ("supported", "wait_for_lock")
    assert lab.json("show", verified["run"])["pins"]["plugins"]["reflexes.wait_for_lock"] == ACME
    lab.json("reflex", "arm", reflex)
    lab.write("export.json", lab.cli("reflex", "export").stdout)
    with serving(lambda _: (200, "in stock") if len(store.seen) % 5 == 0 else (423, "")) as store:
        lab.campaign(f"agent: {{command: x}}\nservices: {{store: {{url: '{store.url}'}}}}")
        for source in ([], ["--reflexes", "export.json"]):
            done = lab.cli("guard", "campaign.yaml", *source, "--", "sh", "-c", 'curl -fsS "$HK_STORE_URL/"')
            assert (done.returncode, done.stdout) == (0, "in stock"), done.stderr
    assert len(store.seen) == 10


def on_a_cluster(lab, tmp_path):
    keys = CAMPAIGN.replace("{search: [1, 2, 3, 4]}", "{sweep: [2, 3]}").replace(", protocol: acme", "")
    file = lab.campaign(keys + "repeats: 2\n")
    with closing(cluster_parts.Cluster(tmp_path / "cluster", lab.folder)) as cluster:
        cluster.add_workers("one")
        stdout, stderr = cluster.popen(file).communicate()
        api = [*cluster.inside, cluster_parts.BIN / "python", "-c", AS_A_MAPPING, cluster.address]
        assert run(*api, cwd=lab.folder) == "0 3\n"
        newer = declare(tmp_path / "site", "hardknock-acme", ENTRY_POINTS, "2.0")
        _, refusal = (refused := cluster.popen(file, env=newer)).communicate()
    result = json.loads(stdout)
    assert (result["exit_code"], envelope(result, "contended")["breaks_at"]) == (0, 3), stderr
    assert result["pins"]["plugins"]["protocols.acme"] == ACME  # It was recognised.
    assert refused.returncode == 2
    assert f"is hardknock-acme 2.0 on the coordinator, and {ACME} on the worker" in refusal


def without_it(lab, result, reflex):
    first, trial = result["run"], probes(result)[0]["id"]
    for command, words in {
        ("show", first): "locked",
        ("show", trial): "the record is locked",
        ("report", first): "report.html",
        ("runs",): first,
        ("compare", first, first): first,
        ("lessons",): "locked",
        ("reflex", "list"): reflex,
        ("reflex", "show", reflex): "wait for the lock",
        ("reflex", "export"): "wait_for_lock",
    }.items():
        done = lab.cli(*command)
        assert (done.returncode, words in done.stdout + done.stderr) == (0, True), (command, done)

    plain = CAMPAIGN.replace(", protocol: acme", "").replace(
        "locked, ahead: {search: [1, 2, 3, 4]}", "stall, times: 0"
    )
    lab.campaign(plain)
    for command, words in {
        ("run", "campaign.yaml", "--baseline", "b.json"): "the fault 'locked' is not installed",
        ("replay", trial): "faults.locked of hardknock-acme 1.0, which is not installed",
        ("reflex", "verify", reflex): "the reflex 'wait_for_lock' is not installed",
        ("guard", "campaign.yaml", "--", "true"): "the reflex 'wait_for_lock' is not installed",
        (
            "guard",
            "campaign.yaml",
            "--reflexes",
            "export.json",
            "--",
            "true",
        ): "'wait_for_lock' is not installed",
    }.items():
        done = lab.cli(*command)
        assert (done.returncode, words in done.stderr, "Install the plugin" in done.stderr) == (
            2,
            True,
            True,
        ), done
    lab.json("baseline", "campaign.yaml", "--file", "b.json")
    lab.json("prune", "--keep", "1")
