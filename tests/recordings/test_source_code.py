"""Source code keeps all but its passwords, and a replay writes the files that the live trial wrote."""

import json
import subprocess

import pytest

from hardknock_chaos.dojo.worktrees.patch_secrets import without_secrets
from hardknock_chaos.recordings.matching import Normaliser
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.replies import Scrubber, notice_in_reply
from hardknock_chaos.redaction.redactor import Redactor
from hardknock_chaos.redaction.sensitivity import label_of, sensitivity_of
from tests.recordings.test_redacted import call
from tests.recordings.test_undeclared_secrets import S, ask, prompt
from tests.support.servers import serving

CODE = [
    "def login(access_token: OAuth2Token):",
    "def sign(private_key: Ed25519PrivateKey, secret: bytes32) -> None:",
    "password_hash = pbkdf2_sha256",
    "SECRET_KEY=get_secret_key",
    "api_key = settings.KEY_V2\npassword = rows[0]\nsecret = b64decode(raw)",
    "connect(password=password2, API_KEY=config.key1)",
    'print("password=" + given + "!", "api_key="+key+"&x=")\npassword = ""\npassword = f"{given}1"',
    'API_KEY = "OPENAI_API_KEY"\nAUTH = "x-api-key"\nlabels = {password: "Enter password:"}',
    'token = "identifier"\nauthorization = "Bearer " + key\npassword_field = "pw1"\ncache_key = "users-7"',
    "interface Login { apiKey: Base64String; password: Uint8Array }",
    "cfg := Config{Password: opts.Pass1, APIKey: &key256value}",
    "UPDATE users SET password = sha256(:given) WHERE api_key = $1;",
    "password: ${{ secrets.DB_2 }}\nAPI_KEY=${KEY_2:-none}\nPASSWORD=$PW2",
    'url = f"postgres://{user}:{password}@db/x?token={token}"',
    'if pem.startswith("-----BEGIN PRIVATE KEY-----"):\n    return load(pem)',
]
LITERALS = [
    'password = "%s"',
    "PASSWORD: str = '%s'",
    'connect(host="db", password="%s")',
    'api_key: Optional[str] = "%s"',
    'os.environ["DB_PASSWORD"] = "%s"',
    'secret := b"%s"',
    "const db = {password: '%s', port: 1}",
    'if password == "%s":',
    json.dumps({"text": 'password = "%s"'}),
]
WRITTEN = [
    'password = "hunter2-test"\nmake(password="testpass123")',
    'login({"password": "hunter2-test"})',
    "POSTGRES_PASSWORD=changeme123",
    "DATABASE_URL=postgres://app:devpass123@db/app",
    f'api_key = "{S}"',
]


def recorded(*turns):
    """The model's replies as they are kept. Each turn is a prompt and the document that answers it."""
    redactor = Redactor()
    exchanges = [(call("/", prompt(asked).encode()), json.dumps(said).encode()) for asked, said in turns]
    for asked, said in exchanges:
        Normaliser("", "", redactor).notice(asked)
        notice_in_reply(redactor, asked, (), [said], is_stream=False)
    return [Scrubber(asked, Places({}), redactor).whole(200, (), said).document for asked, said in exchanges]


def patch(text, name="a.py"):
    return "".join([f"diff --git a/{name} b/{name}\n", *(f"+{line}\n" for line in text.split("\n"))]).encode()


@pytest.mark.parametrize("code", CODE)
def test_code_stays_in_output_and_in_a_prompt(code):
    assert Redactor().text(code) == code
    assert ask(prompt(code)).body["messages"][0]["content"] == code


@pytest.mark.parametrize("code", CODE + WRITTEN)
def test_what_a_model_wrote_stays_though_the_next_prompt_repeats_it(code):
    said = {"text": code, "input": {"password": "made-up-1"}}
    assert recorded(("write it", said), (code, said)) == [said, said]


@pytest.mark.parametrize("code", CODE)
def test_a_patch_stays_though_the_agent_printed_it(code):
    redactor = Redactor()
    redactor.text(code)
    assert without_secrets(patch(code), redactor) == (patch(code), [])


@pytest.mark.parametrize("secret", ["hunter2", "swordfish", "Tr0ub4dor&3"])
@pytest.mark.parametrize("code", LITERALS)
def test_a_literal_is_hidden_in_output_and_in_a_prompt(code, secret):
    assert Redactor().text(code % secret) == code % "[redacted]"
    assert ask(prompt(code % secret)).body["messages"][0]["content"] == code % label_of(secret)


@pytest.mark.parametrize("secret", ["hunter2", "swordfish", "Tr0ub4dor&3"])
@pytest.mark.parametrize(
    ("name", "code"),
    [
        *(("a.py", each) for each in [*LITERALS, 'password = """%s"""']),
        ("a.yml", "  password: %s"),
        ("a.sql", "CREATE USER ann WITH PASSWORD '%s';"),
        ("a.xml", '<wsse:Password Type="text">%s</wsse:Password>'),
        ("A.java", 'source.setPassword("%s");'),
        ("Dockerfile", "ENV DB_PASSWORD %s"),
        (".netrc", "machine db login ann password %s"),
        ("a.sh", "sshpass -p '%s' ssh db"),
        ("a.ini", "db.password = %s # prod"),
        (".env.local", "export DB_PASSWORD=%s"),
        ("a.py", "connect('postgres://app:%s@db/app')"),
    ],
)
def test_a_literal_is_hidden_in_a_patch_which_says_so(name, code, secret):
    note = f"The stored patch has [redacted] where the agent wrote a secret in {name}."
    stored = f"# {note}\n".encode() + patch(code % "[redacted]", name)
    assert without_secrets(patch(code % secret, name), Redactor()) == (stored, [note])


@pytest.mark.slow
def test_a_password_is_graded_but_not_stored_and_the_patch_around_an_old_one_applies(lab):
    lines = ["a = 1", "b = 2", 'password = "old-pass-1"', "c = 3", "d = 4", 'secret = "old-pass-2"']
    lab.write("work/db.py", "\n".join([*lines, ""]))
    edit = "sed -i 's/a = 1/a = 5/; s/c = 3/c = 6/' db.py; echo 'password = \"new-pass-3\"' > new.py"
    content = {
        "workspace": "work",
        "agent": {"command": f"{edit}; cut -d'\"' -f2 new.py"},
        "task": {"checks": ['grep -q "new-pass.3" new.py && grep -q "new-pass.3" "$HK_PATCH"']},
        "controls": 1,
    }
    (trial,) = (each for each in lab.run(content)["trials"] if each["purpose"] == "control")
    assert trial["verdict"] == "pass"
    stored = lab.stored(trial["id"]).artifacts
    assert stored.stdout == b"[redacted]\n" and b"-pass-" not in stored.patch
    shown = lab.cli("show", trial["id"], "--patch")
    assert shown.stderr == "The stored patch has [redacted] where the agent wrote a secret in new.py.\n"

    lab.write("fix.patch", shown.stdout)
    with_it = {
        "candidates": {"fix": {"patch": "fix.patch"}},
        "profiles": {"killed": {"faults": [{"kind": "kill_agent", "after": "1s"}]}},
    }
    refused = lab.cli("run", lab.campaign(content | with_it))
    assert refused.returncode == 2 and "not the whole of an agent's work" in refused.stderr

    subprocess.run(["git", "apply", "../fix.patch"], cwd=lab.folder / "work", check=True)
    lines[0], lines[3] = "a = 5", "c = 6"
    assert (lab.folder / "work/db.py").read_text().splitlines() == lines


@pytest.mark.parametrize("streams", [False, True])
def test_a_replayed_agent_edits_a_file_whose_password_the_cassette_lacks(lab, streams):
    before, after = 'connect(password="hunter2")', 'connect(password="hunter2", retries=3)'
    script = f"""
import json, os, pathlib, urllib.request
file = pathlib.Path("db.py")
file.write_text({before!r})
asked = {{"model": "m", "stream": {streams}, "messages": [{{"role": "user", "content": file.read_text()}}]}}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
lines = urllib.request.urlopen(url, json.dumps(asked).encode()).read().decode().splitlines()
choices = [json.loads(line.removeprefix("data: "))["choices"][0] for line in lines if "choices" in line]
file.write_text("".join(each["delta" if {streams} else "message"]["content"] for each in choices))
"""

    def answer(request):
        if not streams:
            return 200, json.dumps({"choices": [{"message": {"content": after}}]})
        choices = [{"delta": {"content": each}} for each in [*after, ""]]
        choices[-1]["finish_reason"] = "stop"
        events = [json.dumps({"choices": [each]}) for each in choices] + ["[DONE]"]
        return 200, "".join(f"data: {each}\n\n" for each in events), {"content-type": "text/event-stream"}

    with serving(answer) as model:
        llm = {"protocol": "openai", "url": f"{model.url}/v1", "replay": "all", "cassette": "tape.json"}
        content = {
            "agent": {"command": f'"$HK_PYTHON" {lab.write("agent.py", script)}'},
            "services": {"llm": llm},
            "task": {"checks": [f"cmp db.py {lab.write('expected', after)}"]},
            "controls": 1,
        }
        results = [lab.run(content) for _ in range(2)]
    assert [each["trials"][0]["verdict"] for each in results] == ["pass", "pass"]
    assert len(model.seen) == 1
    tape = (lab.folder / "tape.json").read_text()
    assert tape.count(label_of("hunter2")) == 2 and "hunter2" not in tape


def test_a_plain_word_is_a_password_in_a_text_that_is_all_yaml():
    assert Redactor().text("db:\n  password: swordfish\n") == "db:\n  password: [redacted]\n"


def test_a_streamed_reply_stays():
    events = [b"data: %b\n\n" % json.dumps({"delta": each}).encode() for each in "\n".join(CODE + WRITTEN)]
    scrubber = Scrubber(call("/", prompt("write it").encode()), Places({}), Redactor())
    assert scrubber.stream(200, (), events, stays_open=False).events == [each.decode() for each in events]


def test_a_model_may_copy_a_literal_of_a_test_that_it_read():
    assert recorded((WRITTEN[0], {"text": WRITTEN[0]})) == [{"text": WRITTEN[0]}]


@pytest.mark.parametrize(
    ("asked", "secret"),
    [
        ("A=1\nDB_PASSWORD=weak-one1\n", "weak-one1"),
        (f'{{"access_token": "{S}{S}"}}', S + S),
        ("", f"ghp_{S}"),
    ],
)
def test_a_real_secret_that_a_model_repeats_is_hidden(asked, secret):
    assert secret not in repr(recorded((asked, {"text": f"I used {secret} there."})))


def test_a_patch_hides_what_a_file_of_credentials_names():
    diff = patch(f'connect("{S}")') + patch(f"DB_PASSWORD={S}", "app/.env")
    assert S.encode() not in without_secrets(diff, Redactor())[0]


@pytest.mark.parametrize(("value", "is_hidden"), [("hunter2", True), ("secret", False), ("123456", False)])
def test_a_short_password_of_a_variable_is_hidden_unless_it_could_be_any_text(value, is_hidden):
    redactor = Redactor({value: sensitivity_of("DB_PASSWORD", value)})
    assert (value not in redactor.text(f"Logging in with {value}")) == is_hidden
