import pickle

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.faults.base import Target
from hardknock_chaos.protocols.models.base import Turn


def test_defaults(load, tmp_path):
    campaign = load("agent: {command: work}")
    assert (campaign.name, campaign.seed, campaign.folder) == ("nightly", None, tmp_path.resolve())
    assert (campaign.controls, campaign.repeats, campaign.target, campaign.confidence) == (3, 3, 0.8, 0.95)
    assert dict(campaign.limits) == {
        "trials": 500,
        "duration": 3600,
        "cost": None,
        "concurrency": 4,
        "reflexes": None,
    }
    assert (campaign.workspace.path, campaign.workspace.cwd) == (None, ".")
    assert campaign.agents["agent"].timeout == 600
    assert (campaign.tasks["task"].prompt, campaign.tasks["task"].checks) == ("", ())


def test_paths_start_at_the_campaigns_folder(tmp_path, monkeypatch):
    folder = tmp_path.resolve() / "it's $HOME"
    (folder / 'a "b"').mkdir(parents=True)
    (folder / "c.yaml").write_text(
        'agent: {command: x}\nworkspace: a "b"\nservices: {s: {start: x, cwd: ..}}'
    )
    monkeypatch.chdir(tmp_path)
    campaign = load_campaign("it's $HOME/c.yaml")
    assert campaign.file == folder / "c.yaml"
    assert campaign.workspace.path == folder / 'a "b"'
    assert campaign.services["s"].cwd == folder.parent


def test_checks_are_commands_or_keys(load):
    campaign = load("""
        agent: {command: x}
        task:
          checks:
            - true
            - [grep, a b, out]
            - {name: tidy, run: lint, timeout: 1s, always: yes}
        """)
    assert [(each.name, each.run, each.timeout, each.always) for each in campaign.tasks["task"].checks] == [
        ("true", "true", 300, False),
        ("grep 'a b' out", ("grep", "a b", "out"), 300, False),
        ("tidy", "lint", 1, True),
    ]


def test_script_arguments_keep_their_json_types(load):
    service = load("""
        agent: {command: x}
        services:
          llm:
            script:
              - call: find
                arguments: {n: 3, s: "3", zip: 01234, on: no, deep: [{x: 1.5}, true, null]}
              - say: 42
        """).services["llm"]
    arguments = {"n": 3, "s": "3", "zip": "01234", "on": "no", "deep": [{"x": 1.5}, True, None]}
    assert service.turns == (Turn(call="find", arguments=arguments), Turn(say="42"))
    assert service.target == Target("script")


def test_a_urls_variables_stay_out_of_the_model(load, monkeypatch):
    monkeypatch.setenv("TENANT", "very-secret")
    campaign = load('agent: {command: x}\nservices: {api: {url: "http://127.0.0.1:1/${TENANT}"}}')
    assert campaign.services["api"].resolved_address() == "http://127.0.0.1:1/very-secret"
    assert "very-secret" not in campaign.model_dump_json()


def test_a_campaign_can_be_sent_to_another_process(load):
    campaign = load("""
        agent: {command: x}
        services: {api: {start: x}}
        profiles: {slow: {faults: [{kind: latency, delay: {sweep: [1s, 2s]}}]}}
        """)
    assert pickle.loads(pickle.dumps(campaign)) == campaign
