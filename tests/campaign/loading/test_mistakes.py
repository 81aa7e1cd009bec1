import pytest

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.errors import CampaignError

AGENT = "agent: {command: x}\n"
FAULT = AGENT + "services: {api: {stdio: x}}\nprofiles: {p: {faults: [%s]}}"


def test_all_mistakes_come_at_once_each_on_its_line(problems):
    found = problems("""\
        workspace: nowhere
        agent:
          comand: x
          timeout: 30
          pass_env: [SURELY_NOT_SET_ANYWHERE]
        services:
          llm: {start: serve $HK_PORTS, protocl: openai}
        profiles:
          a:
            faults:
              - kind: rate_limt
                service: lm
              - kind: latency
                delay:
                  sweep:
                    - 1s
                    - 5
        repeats: 0
        repeats: 2
        """)
    expected = [
        (1, "nowhere does not exist"),
        (3, "Did you mean 'command'?"),
        (4, "Did you mean 30s"),
        (5, "SURELY_NOT_SET_ANYWHERE is not set"),
        (7, "Did you mean 'HK_PORT'?"),
        (7, "Did you mean 'protocol'?"),
        (11, "Did you mean 'rate_limit'?"),
        (12, "Did you mean 'llm'?"),
        (17, "5 has no unit"),
        (18, "at least 1"),
        (19, "already on line 18"),
    ]
    for problem, (line, words) in zip(found, expected, strict=True):
        assert f"nightly.yaml:{line}: " in str(problem)
        assert words in str(problem)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# nothing\n---\n", "the file is empty"),
        ("- a", "a campaign takes keys and values, not a list"),
        ("name: x", "has no 'agent'"),
        ("agents: {}", "has no 'agent'"),
        ("agnet: {command: x}", "Did you mean 'agent'?"),
        ("agent: python x.py", "'agent' takes keys and values"),
        ("agent: {timeout: 1s}", "'command' is missing"),
        ("agent: {command: ''}", "'command' is empty"),
        ("agent: {command: []}", "'command' is empty"),
        ("agent: {command: ' '}", "the command is empty"),
        ("agent: {command: [a, {b: c}]}", "'command' takes text"),
        ("agent: {command: [python agent.py]}", "its own item"),
        ("agent: {command: x, timeout: 0}", "no time at all"),
        ("agent: {command: x, timeout: [1s]}", "not a duration"),
        ("agent: {command: x, pass_env: PATH}", "takes a list"),
        ("agent: {command: x, pass_env: [KEY=secret]}", "'KEY=...' is not a variable's name"),
        ("agent: {command: x, env: [A=b]}", "'env' takes keys and values"),
        ("agent: {command: x, home_files: {../x: y}}", "without '..'"),
        (AGENT + "agents: {b: {command: x}}", "both 'agent' and 'agents'"),
        (AGENT + "file: other.yaml", "unknown key 'file'"),
        (AGENT + "version: 2", "not supported by this version"),
        (AGENT + "target: 80", "80%"),
        (AGENT + "target: 0,8", "comma"),
        (AGENT + "target: nan", "'target'"),
        (AGENT + "workspace: nightly.yaml", "is not a folder"),
        (AGENT + "workspace: {ref: main}", "Add `path`"),
        (AGENT + "workspace: {path: ., cwd: /src}", "relative path"),
        (AGENT + "tasks: {'': {}}", "is empty"),
        (AGENT + "task: {checks: [{name: a}]}", "'run' is missing"),
        (AGENT + "task:\n  checks:\n    -\n", "is empty"),
        (AGENT + "task:\n  checks:\n    - [ -f out ]", "YAML reads this as a list"),
        (AGENT + "task:\n  checks:\n    - grep ok: yes out", "single quotes"),
        (AGENT + "services: [a]", "'services' takes keys and values"),
        (AGENT + "services: {a: {}}", "has no form"),
        (AGENT + "services: {a: {start: x, stdio: y}}", "has start and stdio"),
        (AGENT + "services: {a: {url: 'localhost:80'}}", "not an HTTP or HTTPS URL"),
        (AGENT + "services: {a: {url: 'http://localhost/#top'}}", "no fragment"),
        (AGENT + "services: {a: {url: 'http://localhost', env: {A: b}}}", "no effect on a url service"),
        (AGENT + "services: {a: {stdio: x, protocol: openai}}", "cannot speak openai"),
        (AGENT + "services: {a: {script: []}}", "'script' is empty"),
        (AGENT + "services: {a: {script: [{say: a, call: b}]}}", "either `say` or `call`"),
        (AGENT + "services: {a: {script: [Order tea]}}", "`say:` or `call:`, and 'Order tea' has neither"),
        (AGENT + "services: {a: {start: x, port: 8123}}", "$HK_PORT"),
        (AGENT + "services: {a-b: {start: x}, a.b: {start: x}}", "would share HK_A_B_URL"),
        (AGENT + "services: {agent: {start: x}}", "would share HK_AGENT_URL"),
        (AGENT + "profiles: {p: {faults: [{kind: rate_limit}]}}", "no service for this fault"),
        (FAULT % "", "has no faults"),
        (FAULT % "{delay: 1s}", "has no 'kind'"),
        (FAULT % "{kind: latency}", "'delay' is missing"),
        (FAULT % "{kind: latency, delay: 1,5s}", "a comma ends a value"),
        (FAULT % "{kind: latency, delay: 1s, probability: 12,5%}", "a comma ends a value"),
        (FAULT % "{kind: latency, delay: {sweep: [1,5s, 2s]}}", "the comma in '1,5s'"),
        (FAULT % "{kind: latency, delay: {sweep: [1, 5s]}}", "1 has no unit"),
        (FAULT % "{kind: http_error}", "cannot strike 'api'"),
        (FAULT % "{kind: rate_limit, match: {tol: a}}", "Did you mean 'tool'?"),
        (FAULT % "{kind: rate_limit, per: stp}", "Did you mean 'step'?"),
        (FAULT % "{kind: rate_limit, permanent: true, rate: 1/1s}", "refuses every request"),
        (FAULT % "{kind: rate_limit, retry_after_as: date}", "needs a wait"),
        (FAULT % "{kind: rate_limit, tokens: 30000}", "Write an amount per duration"),
        (FAULT % "{kind: http_error, code: 'slow down'}", "not an error code"),
        (FAULT % "{kind: http_error, body: empty, message: hi}", "no place for a `message`"),
        (FAULT % "{kind: http_error, match: {larger_than: big}}", "not a size"),
        (FAULT.replace("{api:", "{b: {start: x}, api:") % "{kind: rate_limit}", "Choose from: api, b."),
    ],
)
def test_one_mistake_gets_one_message_with_a_fix(problems, text, words):
    (problem,) = problems(text)
    assert words in str(problem)
    assert problem.line and problem.cause and problem.fix


def test_decimal_commas_are_blamed_only_in_a_ladder_that_cannot_load(load, problems):
    ladder = FAULT % "{kind: latency, delay: {sweep: [%s]}}"
    assert [each.cause for each in problems(ladder % "0,5s, 1,5s")] == [
        "delay: the comma in '0,5s' is ambiguous",
        "delay: the comma in '1,5s' is ambiguous",
    ]
    assert load(ladder % "0,5s,10s").profiles["p"].ladders["0.delay"].levels == (0, 5000, 10000)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("nightly.yml", "Did you mean '.*nightly.yaml'"),
        (".", "is a folder"),
        ("nightly.yaml/x", "cannot be read"),
    ],
)
def test_a_file_that_cannot_be_read(tmp_path, name, words):
    (tmp_path / "nightly.yaml").touch()
    with pytest.raises(CampaignError, match=words):
        load_campaign(tmp_path / name)
