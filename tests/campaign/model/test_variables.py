import pytest

from hardknock_chaos.campaign.model.variables import argv_of, expand, service_variable
from hardknock_chaos.errors import UsageError

AGENT = "agent: {command: x}\n"


def test_service_variables_are_ascii():
    assert service_variable("my-api 2.straße", "URL") == "HK_MY_API_2_STRA_E_URL"


def test_expansion_happens_once():
    assert expand("${A} $${A} $A $$", {"A": "${B}\\1", "B": "no"}) == "${B}\\1 ${A} $A $$"


def test_an_unknown_name_is_an_error():
    with pytest.raises(UsageError, match="Did you mean 'HK_PORT'"):
        expand("${HK_PROT}", {"HK_PORT": "1"})


def test_values_never_enter_shell_text():
    assert argv_of("echo ${A}", {"A": "; b"}) == ["/bin/sh", "-c", "echo ${A}"]
    assert argv_of(("echo", "${A}"), {"A": "; b"}) == ["echo", "; b"]


def test_each_party_may_name_its_own_variables(load, monkeypatch):
    monkeypatch.setenv("KEY", "1")
    campaign = load("""
        workspace: {setup: [x, "${KEY}", "${HK_PYTHON}"]}
        agent:
          command: [x, "${OWN}", "${HK_MY_API_URL}", "${HK_TOOLS_COMMAND}", "$${ANY}"]
          pass_env: [KEY]
          env: {OWN: "${KEY}${HOME}"}
          home_files: {.rc: "${OWN} $ANY"}
        services:
          my-api: {start: x $HK_PORT $HK_TRIAL_DIR $ANY}
          tools: {stdio: [sh, -c, $HK_PYTHON tools.py]}
        task:
          prompt: ${NOT_EXPANDED}
          checks:
            - HK_MINE=1; x $HK_MINE ${HK_MAYBE:-} $HK_STDERR
        """)
    assert campaign.agents["agent"].env == {"OWN": "${KEY}${HOME}"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("agent: {command: x $HK_PROMT}", "Did you mean 'HK_PROMPT'?"),
        ("agent: {command: x $HK_TRIAL_DIR}", "only for a start service or"),
        ("agent: {command: [x, '${KEY}']}", "Add it to `pass_env`"),
        ("agent: {command: [x, '${HOME']}", "$${ for a literal"),
        ("agent: {command: [x, $HK_PROMPT]}", "Write ${HK_PROMPT}."),
        ("agent: {command: x, env: {A: $HK_PROMPT}}", "Write ${HK_PROMPT}."),
        ("agent: {command: x, env: {A: a, B: '${A}'}}", "A is never set for the env of an agent"),
        ("agent: {command: x, env: {HK_PROMPT: a}}", "is set by hardknock-chaos"),
        ("agent: {command: x, home_files: {a: '${HK_PATCH}'}}", "only for a check"),
        ("agent: {command: x $HK_T_URL}\nservices: {t: {stdio: x}}", "HK_T_URL is never set"),
        ("agent: {command: x, pass_env: [KEY]}\ntask: {checks: [[x, '${KEY}']]}", "never set for a check"),
        (AGENT + "services: {t: {stdio: x $HK_PORT}}", "only for a start service"),
        (AGENT + "services: {t: {url: '${SURELY_NOT_SET}/v1'}}", "export SURELY_NOT_SET="),
        (AGENT + "workspace: {setup: x $HK_PROMPT}", "never set for setup"),
    ],
)
def test_names_that_are_never_set(problems, monkeypatch, text, words):
    monkeypatch.setenv("KEY", "1")
    (problem,) = problems(text)
    assert words in str(problem)
